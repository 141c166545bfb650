// A control with `data-key` answers to that key. A form with `data-post` is sent to the API as JSON,
// so that a refusal is shown beside what was typed, and nothing typed is lost.

const form = document.getElementById("judgement");
const TEXT_ENTRY = "textarea, select, input:not([type=radio], [type=checkbox])";
const HINTS = {
  phrase: "Text in the answer",
  tool_call: "The tool's name",
  schema: "A JSON Schema for the answer",
  rubric: "What a judge should decide",
};
let sending = false;

function parsed(text, what) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${what} must be JSON.`);
  }
}

function checks(side) {
  return [...form.querySelectorAll(`.check[data-side=${side}]`)].flatMap((row) => {
    const type = row.querySelector("select").value;
    const [value, args] = [...row.querySelectorAll("input")].map((input) => input.value.trim());
    if (!value) return [];
    if (type === "tool_call") return { type, name: value, arguments: parsed(args || "{}", "A tool's arguments") };
    return type === "schema" ? { type, json_schema: parsed(value, "A schema") } : { type, text: value };
  });
}

function body(source) {
  const data = new FormData(source);
  const fields = Object.fromEntries(data);
  if (source !== form) return fields;
  const expected = { required: checks("required"), forbidden: checks("forbidden") };
  return { ...fields, critical: data.has("critical"), codes: data.getAll("codes"), checks: expected };
}

async function post(path, value) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(value) };
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The server did not answer. It is safe to try again.");
  });
  if (!reply.ok) {
    const { error } = await reply.json().catch(() => ({}));
    throw new Error(error ?? `The server answered ${reply.status}. It is safe to try again.`);
  }
}

document.addEventListener("submit", async (event) => {
  const source = event.target;
  if (!source.dataset.post || event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  if (sending) return;
  sending = true;
  try {
    await post(source.dataset.post, body(source));
    document.getElementById(source.dataset.after).submit();
  } catch (error) {
    const problem = source.querySelector("[role=alert]") ?? document.getElementById("problem");
    problem.textContent = error.message;
    problem.hidden = false;
    sending = false;
  }
});

function addCheck(side, given) {
  const row = document.getElementById("check").content.firstElementChild.cloneNode(true);
  const [kind, value, args] = row.querySelectorAll("select, input");
  row.dataset.side = side;
  row.querySelector("legend").textContent = side === "required" ? "Required" : "Forbidden";
  kind.addEventListener("change", () => {
    value.placeholder = HINTS[kind.value];
    value.setAttribute("list", kind.value === "tool_call" ? "tools" : "");
    args.hidden = kind.value !== "tool_call";
  });
  if (given) {
    kind.value = given.type;
    value.value = given.name ?? given.text ?? JSON.stringify(given.json_schema);
    args.value = JSON.stringify(given.arguments ?? {});
  }
  kind.dispatchEvent(new Event("change"));
  document.getElementById("checks").append(row);
  return kind;
}

function fill(given) {
  for (const name of ["label", "corrected_answer", "note"]) form.elements[name].value = given[name];
  for (const box of form.querySelectorAll("[name=codes]")) box.checked = given.codes.includes(box.value);
  form.elements.critical.checked = given.critical;
  for (const side of ["required", "forbidden"]) given.checks?.[side].forEach((check) => addCheck(side, check));
}
if (form?.dataset.given) fill(JSON.parse(form.dataset.given));

// The system prompt, retrieved passages and long tool results.
function unfold(subject) {
  const open = subject?.classList.toggle("unfolded");
  subject?.querySelectorAll("details").forEach((details) => (details.open = open));
}

document.addEventListener("click", ({ target }) => {
  const { add, open } = target.closest("button")?.dataset ?? {};
  if (add) addCheck(add).focus();
  if (open) document.getElementById(open).showModal();
});

document.addEventListener("keydown", (event) => {
  // While Chinese is being typed, Enter and Escape belong to the input method.
  if (event.isComposing || event.altKey || document.querySelector("dialog[open]")) return;
  const { key, target } = event;
  const typing = target.matches(TEXT_ENTRY);
  const command = event.ctrlKey || event.metaKey;
  if (key === "Escape") return target.blur();
  if (key === "Enter" && form && (command || !(typing || target.matches("a, button, summary")))) {
    event.preventDefault();
    return event.repeat || form.requestSubmit();
  }
  if (typing || command) return;
  if (key === "j" || key === "k") return scrollBy(0, (key === "j" ? 0.4 : -0.4) * innerHeight);
  if (key === "o") return unfold(document.getElementById("subject"));
  if (key === "e") return document.querySelector(".answer")?.scrollIntoView({ block: "center" });
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key.toLowerCase());
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches("textarea, input")) control.focus({ preventScroll: true });
  if (!control.matches("textarea")) control.click();
});

// A fault implies a failure, and a pass has none.
form?.addEventListener("change", ({ target }) => {
  const faults = [...form.querySelectorAll(".faults input")];
  if (faults.includes(target) && target.checked) form.elements.label.value = "fail";
  if (form.elements.label.value === "pass") faults.forEach((box) => (box.checked = false));
});

// This entry of the history names its lease, so that going back to it opens the same conversation.
if (form?.dataset.lease) {
  const address = new URL(location);
  address.searchParams.set("lease", form.dataset.lease.split("/").pop());
  history.replaceState(null, "", address);
}

// A page from the back-forward cache shows a task that has since been labelled, or even withdrawn.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Any activity keeps the lease. If it has ended all the same, the label is still taken.
if (form?.dataset.lease) {
  let renewed = -Infinity;
  const renew = () => {
    if (sending || Date.now() - renewed < form.dataset.renewMs) return;
    renewed = Date.now();
    post(`${form.dataset.lease}/renew`, {}).catch(() => {});
  };
  for (const activity of ["keydown", "pointerdown", "wheel"]) addEventListener(activity, renew, { passive: true });
}
