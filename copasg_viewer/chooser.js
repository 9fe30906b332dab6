// Runs once, as the `js_on_load` of a `gr.HTML`. A photo travels inside the event, so the server needs no upload route.

const input = element.querySelector("input");

function send(file) {
  if (!file || !element.offsetParent) return;
  if (file.size > props.most_megabytes * 1e6) return trigger("upload", { name: file.name, contents: null });
  const reader = new FileReader();
  reader.onload = () => trigger("upload", { name: file.name, contents: reader.result.split(",")[1] ?? "" });
  reader.readAsDataURL(file);
}

input.addEventListener("change", () => {
  send(input.files[0]);
  input.value = ""; // or choosing the same file again would not count as a change
});
document.addEventListener("paste", (event) => send(event.clipboardData.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  send(event.dataTransfer.files[0]);
});
