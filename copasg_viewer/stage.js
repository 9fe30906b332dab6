// Runs once for a stage, as the `js_on_load` of its `gr.HTML`, which provides `element` and `trigger`.

element.addEventListener("click", (event) => {
  const id = event.target.closest("[data-object]")?.dataset.object;
  if (id !== undefined) trigger("select", { id: id === "" ? null : Number(id) });
});

// Most rows have no arrow, so pointing at one lights up its two objects.
element.addEventListener("pointerover", (event) => {
  const cells = event.target.closest("tr")?.querySelectorAll("[data-object]") ?? [];
  const ids = Array.from(cells, (cell) => cell.dataset.object);
  for (const path of element.querySelectorAll(".outlines path")) {
    path.classList.toggle("lit", ids.includes(path.dataset.object));
  }
});
