// The keyboard. A control with `data-key` answers to that key.

import { form } from "./form.js";
import { moveMark } from "./marks.js";

const TEXT_ENTRY = "textarea, select, input:not([type=radio], [type=checkbox])";

// The system prompt, retrieved passages and long tool results.
function unfold(subject) {
  const open = subject?.classList.toggle("unfolded");
  subject?.querySelectorAll("details").forEach((details) => (details.open = open));
}

document.addEventListener("keydown", (event) => {
  // While Chinese is being typed, Enter and Escape belong to the input method.
  if (event.isComposing || event.altKey || document.querySelector("dialog[open]")) return;
  const { target } = event;
  const key = event.key?.toLowerCase();
  const typing = target.matches(TEXT_ENTRY);
  const command = event.ctrlKey || event.metaKey;
  if (key === "escape") return target.blur();
  if (key === "enter" && form?.isConnected && (command || !(typing || target.matches("a, button, summary")))) {
    event.preventDefault();
    return event.repeat || form.requestSubmit();
  }
  if (typing || command) return;
  if (key === "j" || key === "k") return scrollBy(0, (key === "j" ? 0.4 : -0.4) * innerHeight);
  if (key === "o") return unfold(document.getElementById("subject"));
  if (key === "e") return document.querySelector(".answer")?.scrollIntoView({ block: "center" });
  if (key === "t") return document.querySelector("#tool-list button")?.focus();
  if (key === "m") return form?.isConnected && moveMark(event.shiftKey ? -1 : 1);
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches(TEXT_ENTRY)) return control.focus();
  if (control.matches("input")) control.focus({ preventScroll: true });
  control.click();
});
