// Reading and filling the form of a judgement. A draft is the form as typed, whether or not that is valid yet.

import { expectation, fillChecks, showToolPicks, typedChecks, typedFrom } from "./checks.js";
import { offerCodes, showChosenCodes } from "./codes.js";
import { showMark } from "./marks.js";

export const form = document.getElementById("judgement");

function fields() {
  const data = new FormData(form);
  const wrong_at = data.get("wrong_at") ? Number(data.get("wrong_at")) : null;
  return { ...Object.fromEntries(data), critical: data.has("critical"), codes: data.getAll("codes"), wrong_at };
}

export const draft = () => ({ ...fields(), checks: typedChecks() });
export const draftOf = (label) => ({ ...label, checks: typedFrom(label.checks) });

export function judgement() {
  const given = fields();
  return { ...given, corrected_answer: given.label === "pass" ? "" : given.corrected_answer, checks: expectation() };
}

function show() {
  const { label, corrected_answer } = fields();
  document.getElementById("left-out").hidden = !(label === "pass" && corrected_answer.trim());
  const wasFailure = form.dataset.given && JSON.parse(form.dataset.given).label === "fail";
  document.getElementById("kept-checks").hidden = !(wasFailure && label === "pass" && typedChecks().length);
  showMark();
  showToolPicks();
  showChosenCodes();
}

export function fill(given) {
  for (const name of ["label", "corrected_answer", "note", "wrong_at"]) form.elements[name].value = given[name] ?? "";
  offerCodes(given.codes);
  for (const box of form.querySelectorAll("[name=codes]")) box.checked = given.codes.includes(box.value);
  form.elements.critical.checked = given.critical;
  fillChecks(given.checks);
  show();
}

// A fault implies a failure, and a pass has none. A correction does so only while no verdict is chosen.
function follow({ target }) {
  const { label, wrong_at, corrected_answer } = form.elements;
  const faults = [...form.querySelectorAll(".faults [type=checkbox]")];
  const isFault = faults.includes(target) ? target.checked : target === wrong_at && target.value;
  if (isFault || (target === corrected_answer && !label.value)) label.value = "fail";
  if (label.value === "pass") {
    faults.forEach((box) => (box.checked = false));
    wrong_at.value = "";
  }
  show();
}
for (const edit of ["input", "change"]) form?.addEventListener(edit, follow);
