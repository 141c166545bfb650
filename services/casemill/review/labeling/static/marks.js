// The turn or step that went wrong. The form's menu holds it, and the conversation shows it.

const menu = document.querySelector("[name=wrong_at]");
const buttons = [...document.querySelectorAll("[data-mark]")];

function mark(at) {
  menu.value = at;
  menu.dispatchEvent(new Event("change", { bubbles: true }));
}

export function showMark() {
  for (const button of buttons) button.ariaPressed = button.dataset.mark === menu.value;
  document.getElementById("cut").hidden = !menu.value;
}

// It starts from what is on the screen, and a step past either end takes the mark away.
export function moveMark(step) {
  const box = (button) => button.parentElement.getBoundingClientRect();
  const at = buttons.findIndex((button) => button.dataset.mark === menu.value);
  const first = step > 0 ? buttons.find((each) => box(each).bottom > 0) : buttons.findLast((each) => box(each).top < innerHeight);
  const next = at < 0 ? (first ?? buttons.at(step > 0 ? -1 : 0)) : buttons[at + step];
  if (buttons.length) mark(next?.dataset.mark ?? "");
  next?.parentElement.scrollIntoView({ block: "nearest" });
}

for (const button of buttons) {
  button.addEventListener("click", () => {
    mark(button.dataset.mark === menu.value ? "" : button.dataset.mark);
    button.blur();
  });
}
