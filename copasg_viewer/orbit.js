// The 3D view. It runs once, after painter.js, as the `js_on_load` of a `gr.HTML`, which provides `element`, `props`,
// `server` and `watch`. Each new value names the scene by its `key`, and may replace the `region`, the `anchors` or the
// `answer`. Gradio's own 3D component would load the whole scene again for each, and cannot name or cut away objects.

const ANSWER_COLOR = [0.1, 0.5, 1];
const STUB_HEIGHT = 0.09; // of the scene's: what is left of a wall that is in the way
const MOST_TAGS = 8;
const LONGEST_TAG = 20; // letters of a name, past which its label is shown

const [canvas, tags, tip, status, reset] = ["canvas", ".tags", ".tip", ".status", "button"].map((selector) =>
  element.querySelector(selector),
);
const gl = canvas.getContext("webgl2", { antialias: false, depth: false });
if (!gl) return void (status.textContent = "This browser has WebGL 2 turned off, which the 3D view needs.");
const painter = new Painter(gl);

let key, scene, regionMesh, orbit, drag, frame;
const shown = { anchors: [], answer: [] };

function bytesOf(base64) {
  return Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}

async function load(wanted) {
  scene?.pieces.forEach((piece) => piece.mesh.free());
  [key, scene] = [JSON.stringify(wanted), null];
  status.textContent = "Loading the meshes.";
  const loaded = await server.meshes({ key: wanted }).catch(() => null);
  if (key !== JSON.stringify(wanted)) return;
  status.textContent = loaded?.pieces ? "" : "The meshes did not load. The terminal says why.";
  if (!loaded?.pieces) return;
  loaded.pieces = loaded.pieces.map(({ vertices, faces, colors, ...piece }) => ({
    ...piece,
    mesh: painter.mesh(bytesOf(vertices), bytesOf(faces), bytesOf(colors)),
  }));
  scene = loaded;
  goHome();
}

/** Two triangles for each pair of opposite corners. */
function rectangleMesh(base64) {
  const corners = new Float32Array(bytesOf(base64).buffer);
  const vertices = new Float32Array(corners.length * 2);
  const faces = new Uint32Array(corners.length);
  for (let index = 0; index < corners.length / 6; index++) {
    const [low, high] = [0, 3].map((start) => corners.subarray(6 * index + start, 6 * index + start + 3));
    const along = low[0] === high[0] ? 1 : 0;
    vertices.set([...low, ...low.with(along, high[along]), ...high, ...high.with(along, low[along])], 12 * index);
    faces.set([0, 1, 2, 0, 2, 3].map((corner) => 4 * index + corner), 6 * index);
  }
  return painter.mesh(vertices, faces);
}

function update() {
  const { key: wanted, region, ...lists } = props.value || {};
  if (!wanted) return;
  if (JSON.stringify(wanted) !== key) load(wanted);
  if (region !== undefined) {
    regionMesh?.free();
    regionMesh = region ? rectangleMesh(region) : null;
  }
  Object.assign(shown, lists);
  redraw();
}

function goHome() {
  const [x, y, z] = minus(scene.eye, scene.target);
  const distance = Math.hypot(x, y, z);
  orbit = { target: scene.target, distance, yaw: Math.atan2(y, x), pitch: Math.asin(z / distance) };
  redraw();
}

function camera() {
  const { target, distance, yaw, pitch } = orbit;
  const toward = [Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch)];
  const eye = target.map((value, axis) => value + distance * toward[axis]);
  const focal = Math.min(canvas.clientWidth / canvas.clientHeight, 1) / 2 / Math.tan((scene.fov * Math.PI) / 360);
  return { eye, target, focal, range: [distance / 20, Math.hypot(...eye) + Math.hypot(...scene.size)] };
}

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    if (scene && canvas.clientWidth) draw();
  });
}

function draw() {
  // More pixels than the screen has smooth the edges, but only at rest, for computers without a graphics card.
  const scale = drag ? 1 : Math.min(Math.max(devicePixelRatio, 1.5), 2);
  painter.resize(Math.round(scale * canvas.clientWidth), Math.round(scale * canvas.clientHeight));
  const view = camera();
  const side = ([x, y, offset], point) => x * point[0] + y * point[1] > offset;
  const kept = scene.pieces.filter(({ id, roof }) => !roof || shown.answer.includes(id) || shown.anchors.includes(id));
  const things = kept.map(({ mesh, id, shell, plane }) => {
    const inTheWay = plane ? side(plane, view.eye) !== side(plane, view.target) : shell;
    return { mesh, id, cut: inTheWay ? scene.size[2] * (STUB_HEIGHT - 0.5) : undefined, partly: !plane };
  });
  const marks = things.filter(({ id }) => shown.answer.includes(id)).map(({ mesh, id }) => ({ mesh, id, color: ANSWER_COLOR }));
  if (regionMesh) marks.push({ mesh: regionMesh, color: scene.regionColor });
  painter.paint(view, things, marks);
  placeTags(view);
}

/** Name the largest marked objects. A name that would cover another moves up or down, or is left out. */
function placeTags({ eye, target, focal }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const axes = axesOf(eye, target);
  const named = scene.pieces.filter(({ id }) => shown.anchors.includes(id) || shown.answer.includes(id));
  const taken = [];
  tags.replaceChildren();
  named.sort((a, b) => Math.hypot(...minus(...b.bounds)) - Math.hypot(...minus(...a.bounds)));
  for (const { id, name, label, bounds: [low, high] } of named.slice(0, MOST_TAGS)) {
    const middle = low.map((value, axis) => (value + high[axis]) / 2);
    const [right, up, back] = axes.map((axis) => dot(axis, minus(middle, eye)));
    if (back >= 0) continue;
    const tag = tags.appendChild(document.createElement("span"));
    tag.textContent = name.length > LONGEST_TAG ? label : name;
    tag.className = shown.answer.includes(id) ? "answer" : "anchor";
    const [wide, tall] = [tag.offsetWidth + 2, tag.offsetHeight + 2];
    const x = width / 2 - (focal * height * right) / back - wide / 2;
    const y = height / 2 + (focal * height * up) / back - tall / 2;
    const isFree = (top) => taken.every((box) => x > box[2] || x + wide < box[0] || top > box[3] || top + tall < box[1]);
    const top = [-0.9, 0.9, -2].map((steps) => y + steps * tall).find(isFree);
    if (top === undefined) tag.remove();
    else taken.push([x, top, x + wide, top + tall]);
    tag.style.translate = `${x}px ${top}px`;
  }
}

function nameObject({ offsetX: x, offsetY: y }) {
  const id = painter.targets.length ? painter.idAt(x / canvas.clientWidth, y / canvas.clientHeight) : -1;
  const piece = scene.pieces.find((candidate) => candidate.id === id);
  tip.hidden = !piece;
  if (!piece) return;
  tip.textContent = piece.name.startsWith(piece.label) ? piece.name : `${piece.name} (${piece.label})`;
  tip.style.translate = `${x + 14}px ${y + 14}px`;
}

function move(across, down, panning) {
  if (panning) {
    const { eye, target, focal } = camera();
    const [right, up] = axesOf(eye, target);
    const metres = orbit.distance / (focal * canvas.clientHeight);
    orbit.target = target.map((value, axis) => value + metres * (down * up[axis] - across * right[axis]));
  } else {
    orbit.yaw -= across / 180;
    orbit.pitch = Math.min(Math.max(orbit.pitch + down / 180, 0.02), 1.56);
  }
  redraw();
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  [drag, tip.hidden] = [event, true];
});
canvas.addEventListener("pointermove", (event) => {
  if (!scene) return;
  if (!drag) return nameObject(event);
  move(event.clientX - drag.clientX, event.clientY - drag.clientY, event.shiftKey || event.buttons > 1);
  drag = event;
});
canvas.addEventListener("lostpointercapture", () => {
  drag = null;
  redraw();
});
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (scene) orbit.distance *= Math.exp(event.deltaY / 800);
  redraw();
}, { passive: false });
reset.addEventListener("click", () => scene && goHome());
new ResizeObserver(redraw).observe(canvas);
window.copasgLook = () => scene && [camera().eye, orbit.target];
watch("value", update);
update();
