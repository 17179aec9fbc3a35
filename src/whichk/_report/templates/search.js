const box = document.getElementById("search"), [input, report, list] = box.children, SHOWN = 20;
const fold = text => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
const title = number => document.querySelector(`[data-cluster="${number}"] .named`)?.cloneNode(true) ?? number;
const make = (tag, ...parts) => { const element = document.createElement(tag); element.append(...parts); return element; };
let rows;
box.hidden = false;
input.addEventListener("input", () => {
  rows ??= [...document.querySelectorAll("[data-cluster] tbody tr")].map(row => [fold(row.cells[0].textContent), row]);
  const wanted = fold(input.value), found = wanted ? rows.filter(([name]) => name.includes(wanted)) : [];
  found.sort(([a], [b]) => a.indexOf(wanted) - b.indexOf(wanted) || a.length - b.length);
  report.textContent = !wanted ? "" : !found.length ? "No name on this page matches."
    : `${found.length.toLocaleString("en")} found` + (found.length > SHOWN ? `; the first ${SHOWN} are shown.` : ".");
  list.replaceChildren(...found.slice(0, SHOWN).map(([, row]) => {
    const [name, firmness, second] = [...row.cells].map(cell => cell.textContent.trim());
    const more = firmness ? [make("span", "Firmness: ", firmness), make("span", "Second: ", title(second))] : [];
    return make("li", make("b", name), title(row.closest("details").dataset.cluster), ...more);
  }));
});
