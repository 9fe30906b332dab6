// Paints a scene with WebGL 2. Coordinates are metres with +Z up, and matrices are stored by column.
// Two passes draw the scene and what is marked in it, each with its own depth. A third joins them, so that a region or
// an object still shows, fainter, where something hides it.

const SURFACE_VERTEX = `#version 300 es
uniform mat4 projection, view;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 color;
out vec3 seen, tone;
void main() {
  seen = (view * vec4(position, 1)).xyz;
  tone = color;
  gl_Position = projection * vec4(seen, 1);
}`;

const SURFACE_FRAGMENT = `#version 300 es
precision highp float;
uniform vec3 up;
uniform vec2 id;
uniform vec4 over, before;
in vec3 seen, tone;
layout(location = 0) out vec4 shaded;
layout(location = 1) out vec4 which;
void main() {
  vec3 normal = normalize(cross(dFdx(seen), dFdy(seen)));
  if (dot(over, vec4(seen, 1)) > 0.0 && dot(before, vec4(seen, 1)) > 0.0) discard;
  float light = 0.74 + 0.08 * dot(normal, up) + 0.24 * max(dot(normal, normalize(vec3(-0.5, 0.45, 0.75))), 0.0);
  if (id == vec2(0)) light = mix(0.95, light, 0.4); // A region has no id. Its voxels would show as stripes.
  shaded = vec4(pow(tone, vec3(0.85)) * light, 1);
  which = vec4(id, 0, 1);
}`;

const SCREEN_VERTEX = `#version 300 es
out vec2 at;
void main() {
  at = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
  gl_Position = vec4(2.0 * at - 1.0, 0, 1);
}`;

const SCREEN_FRAGMENT = `#version 300 es
precision highp float;
uniform highp sampler2D colors, ids, depths, markColors, markIds, markDepths;
uniform vec2 pixel, range;
uniform float focal;
in vec2 at;
out vec4 result;

float metres(float depth) { return range.x * range.y / (range.y - depth * (range.y - range.x)); }

bool onEdge(highp sampler2D map) {
  vec4 here = texture(map, at);
  return here != texture(map, at + vec2(pixel.x, 0)) || here != texture(map, at + vec2(0, pixel.y));
}

// On a plane, a stored depth is the mean of those on either side. What lies deeper than that is in a hollow.
float hollowness(float depth) {
  float away = metres(depth), reach = 0.03 * away, sum = 0.0;
  float turn = 6.283 * fract(52.98 * fract(dot(gl_FragCoord.xy, vec2(0.0671, 0.00584))));
  for (float i = 0.5; i < 6.0; i++) {
    vec2 offset = vec2(cos(turn + 2.4 * i), sin(turn + 2.4 * i)) * (i / 6.0) * 0.03 * focal * pixel;
    float sides = (texture(depths, at + offset).r + texture(depths, at - offset).r) / 2.0;
    float deeper = (away - metres(sides)) / reach;
    sum += smoothstep(0.02, 0.5, deeper) * (1.0 - smoothstep(1.0, 4.0, deeper));
  }
  return sum / 6.0;
}

void main() {
  float depth = texture(depths, at).r;
  result = texture(colors, at);
  if (depth < 1.0) result.rgb *= (1.0 - 0.42 * hollowness(depth)) * (onEdge(ids) ? 0.68 : 1.0);
  vec4 mark = texture(markColors, at);
  if (mark.a > 0.0) {
    bool hidden = metres(texture(markDepths, at).r) > 1.001 * metres(depth);
    result = mix(result, mark, onEdge(markIds) ? 0.95 : hidden ? 0.24 : 0.62);
  }
}`;

const minus = (a, b) => a.map((value, axis) => value - b[axis]);
const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
const unit = (a) => a.map((value) => value / Math.hypot(...a));

/** A camera's right, up and backward axes. */
function axesOf(eye, target) {
  const back = unit(minus(eye, target));
  const right = unit(cross([0, 0, 1], back));
  return [right, cross(back, right), back];
}

class Painter {
  constructor(gl) {
    this.gl = gl;
    this.surface = this.program(SURFACE_VERTEX, SURFACE_FRAGMENT);
    this.screen = this.program(SCREEN_VERTEX, SCREEN_FRAGMENT);
    this.targets = [];
  }

  program(vertex, fragment) {
    const { gl } = this;
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    const places = {};
    return { program, at: (name) => (places[name] ??= gl.getUniformLocation(program, name)) };
  }

  /** Send float32 `vertices`, uint32 `faces` and, if it has its own, uint8 `colors` to the graphics card. */
  mesh(vertices, faces, colors) {
    const { gl } = this;
    const array = gl.createVertexArray();
    gl.bindVertexArray(array);
    const store = (kind, data) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(kind, buffer);
      gl.bufferData(kind, data, gl.STATIC_DRAW);
      return buffer;
    };
    const buffers = [store(gl.ELEMENT_ARRAY_BUFFER, faces), store(gl.ARRAY_BUFFER, vertices)];
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    gl.enableVertexAttribArray(0);
    if (colors) {
      buffers.push(store(gl.ARRAY_BUFFER, colors));
      gl.vertexAttribPointer(1, 3, gl.UNSIGNED_BYTE, true, 0, 0);
    }
    const free = () => (buffers.forEach((buffer) => gl.deleteBuffer(buffer)), gl.deleteVertexArray(array));
    return { array, count: faces.byteLength / 4, free };
  }

  /** Make the two passes' targets, each with a colour, an id and a depth for every pixel. */
  resize(width, height) {
    const { gl } = this;
    if (this.targets.length && gl.canvas.width === width && gl.canvas.height === height) return;
    Object.assign(gl.canvas, { width, height });
    for (const { frame, textures } of this.targets) {
      gl.deleteFramebuffer(frame);
      textures.forEach((texture) => gl.deleteTexture(texture));
    }
    const parts = [
      [gl.COLOR_ATTACHMENT0, gl.RGBA8],
      [gl.COLOR_ATTACHMENT1, gl.RGBA8],
      [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24],
    ];
    this.targets = ["scene", "marks"].map(() => {
      const frame = gl.createFramebuffer();
      gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
      const textures = parts.map(([attachment, format]) => {
        const texture = gl.createTexture();
        gl.bindTexture(gl.TEXTURE_2D, texture);
        gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
        for (const name of ["MIN", "MAG"]) gl.texParameteri(gl.TEXTURE_2D, gl[`TEXTURE_${name}_FILTER`], gl.NEAREST);
        for (const name of ["S", "T"]) gl.texParameteri(gl.TEXTURE_2D, gl[`TEXTURE_WRAP_${name}`], gl.CLAMP_TO_EDGE);
        gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
        return texture;
      });
      gl.drawBuffers([gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1]);
      return { frame, textures };
    });
  }

  /**
   * `things` and `marks` are lists of {mesh, id, color, cut, partly}. Without a `color` a mesh has its own. It ends at
   * the height `cut`: everywhere or, if `partly`, only between the eye and the target. `focal` is in heights of the
   * canvas, and `range` holds the least and the greatest depth.
   */
  paint({ eye, target, focal, range }, things, marks) {
    const { gl, surface, screen } = this;
    const { width, height } = gl.canvas;
    const [near, far] = range;
    const axes = axesOf(eye, target);
    const column = (axis) => axes.map((row) => row[axis]);
    gl.viewport(0, 0, width, height);
    gl.enable(gl.DEPTH_TEST);
    gl.useProgram(surface.program);
    gl.uniformMatrix4fv(surface.at("view"), false, [
      ...column(0), 0, ...column(1), 0, ...column(2), 0, ...axes.map((row) => -dot(row, eye)), 1,
    ]);
    gl.uniformMatrix4fv(surface.at("projection"), false, [
      (2 * focal * height) / width, 0, 0, 0, 0, 2 * focal, 0, 0,
      0, 0, (far + near) / (near - far), -1, 0, 0, (2 * far * near) / (near - far), 0,
    ]);
    gl.uniform3fv(surface.at("up"), column(2));
    const level = cross(axes[0], [0, 0, 1]);
    const nearHalf = [...axes.map((axis) => dot(axis, level)), dot(level, minus(eye, target))];
    [things, marks].forEach((items, pass) => {
      gl.bindFramebuffer(gl.FRAMEBUFFER, this.targets[pass].frame);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      for (const { mesh, id = -1, color, cut = 1e9, partly } of items) {
        gl.bindVertexArray(mesh.array);
        gl[color ? "disableVertexAttribArray" : "enableVertexAttribArray"](1);
        if (color) gl.vertexAttrib3fv(1, color);
        gl.uniform2f(surface.at("id"), ((id + 1) & 255) / 255, ((id + 1) >> 8) / 255);
        gl.uniform4f(surface.at("over"), ...column(2), eye[2] - cut);
        gl.uniform4fv(surface.at("before"), partly ? nearHalf : [0, 0, 0, 1]);
        gl.drawElements(gl.TRIANGLES, mesh.count, gl.UNSIGNED_INT, 0);
      }
    });

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.bindVertexArray(null);
    gl.disable(gl.DEPTH_TEST);
    gl.useProgram(screen.program);
    const textures = this.targets.flatMap((pass) => pass.textures);
    ["colors", "ids", "depths", "markColors", "markIds", "markDepths"].forEach((name, slot) => {
      gl.activeTexture(gl.TEXTURE0 + slot);
      gl.bindTexture(gl.TEXTURE_2D, textures[slot]);
      gl.uniform1i(screen.at(name), slot);
    });
    gl.uniform2f(screen.at("pixel"), 1 / width, 1 / height);
    gl.uniform2fv(screen.at("range"), range);
    gl.uniform1f(screen.at("focal"), focal * height);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  /** The id of the object at a share of the canvas's width and height, or -1. */
  idAt(x, y) {
    const { gl } = this;
    const found = new Uint8Array(4);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.targets[0].frame);
    gl.readBuffer(gl.COLOR_ATTACHMENT1);
    gl.readPixels(x * gl.canvas.width, (1 - y) * gl.canvas.height, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, found);
    return found[0] + 256 * found[1] - 1;
  }
}
