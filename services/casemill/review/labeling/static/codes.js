// Finding a failure code among more than have keys.

const finder = document.getElementById("find-code");
const labels = [...document.querySelectorAll("#codes label")];

// An input method may type full-width letters, and few people type accents when they search.
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replaceAll("_", " ").toLowerCase().trim();
const nameOf = (label) => label.querySelector("bdi").textContent;

// The code that Enter picks: one whose name is or holds the words goes before one that is only described so.
function filter() {
  const wanted = folded(finder.value);
  for (const label of labels) label.hidden = !folded(label.querySelector("span").textContent).includes(wanted);
  const shown = wanted ? labels.filter((label) => !label.hidden) : [];
  const named = shown.filter((label) => folded(nameOf(label)).includes(wanted));
  const best = named.find((label) => folded(nameOf(label)) === wanted) ?? named[0] ?? shown[0];
  for (const label of labels) label.classList.toggle("best", label === best);
  return best;
}

// A draft keeps a code that the guideline has dropped since, which is still accepted.
export function offerCodes(codes) {
  for (const value of codes.filter((code) => !labels.some((label) => label.control.value === code))) {
    const [label, box, words, name] = ["label", "input", "span", "bdi"].map((tag) => document.createElement(tag));
    Object.assign(box, { type: "checkbox", name: "codes", value });
    name.textContent = value.replaceAll("_", " ");
    words.append(name, " (no longer in the guideline)");
    label.append(box, words);
    document.getElementById("codes").append(label);
    labels.push(label);
  }
}

export function showChosenCodes() {
  const chosen = labels.filter((label) => label.control.checked).map(nameOf);
  if (finder) document.getElementById("chosen-codes").textContent = chosen.join(" · ");
}

finder?.addEventListener("input", filter);
finder?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  const best = filter();
  // Ctrl+Enter picks the code too before it submits, and never takes one back.
  const submits = event.ctrlKey || event.metaKey;
  if (!submits || (finder.value.trim() && !best)) {
    event.preventDefault();
    event.stopPropagation();
  }
  if (!best) return;
  if (!(submits && best.control.checked)) best.control.click();
  finder.value = "";
  filter();
  finder.blur();
});
