// A form that flags leaked words starts from what is selected on the page.

// Chips stand for values that are gone already, so each ends a phrase.
function selectedPhrases() {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.anchorNode?.parentElement?.closest("main")) return [];
  const range = selection.getRangeAt(0).cloneRange();
  const { startContainer: first, startOffset: start, endContainer: last, endOffset: end } = range;
  // A selection that stops inside a word takes in all of it.
  const letters = String.raw`[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{M}\p{N}]`;
  const isCut = (node, at) => node.data && at > 0 && new RegExp(`^${letters}{2}$`, "u").test(node.data.slice(at - 1, at + 1));
  if (isCut(first, start)) range.setStart(first, first.data.slice(0, start).search(new RegExp(`${letters}+$`, "u")));
  if (isCut(last, end)) range.setEnd(last, end + last.data.slice(end).match(new RegExp(`^${letters}+`, "u"))[0].length);
  selection.removeAllRanges();
  selection.addRange(range);
  const chips = [...document.querySelectorAll(".chip")].filter((chip) => range.intersectsNode(chip));
  const text = chips.reduce((left, chip) => left.replace(chip.textContent, "\n"), selection.toString());
  return text.split(/[\n\t]/).map((line) => line.trim()).filter((line) => /[\p{L}\p{N}]/u.test(line));
}

// In the capture phase, since opening the form moves the focus and the selection with it.
document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-takes-selection]");
  const field = opener && document.getElementById(opener.dataset.takesSelection);
  if (!field) return;
  field.value = [...new Set([...field.value.split("\n"), ...selectedPhrases()])].filter(Boolean).join("\n");
}, true);
