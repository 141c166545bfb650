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
const WATCH_MS = 15_000;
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

function judgement(checksOf) {
  const data = new FormData(form);
  const expected = { required: checksOf("required"), forbidden: checksOf("forbidden") };
  return { ...Object.fromEntries(data), critical: data.has("critical"), codes: data.getAll("codes"), checks: expected };
}

const body = (source) => (source === form ? judgement(checks) : Object.fromEntries(new FormData(source)));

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
    keepDraft(null);
    document.getElementById(source.dataset.after).submit();
  } catch (error) {
    const problem = source.querySelector("[role=alert]") ?? document.getElementById("problem");
    problem.textContent = error.message;
    problem.hidden = false;
    sending = false;
    watch();
  }
});

// Text leaves the screen once it is withdrawn, or its reader's access has ended.
async function watch() {
  const address = document.getElementById("subject")?.dataset.watch;
  if (!address || sending || document.hidden) return;
  const reply = await fetch(address, { redirect: "manual" }).catch(() => null);
  const signedOut = reply?.type === "opaqueredirect" || [401, 403].includes(reply?.status);
  const notice = document.getElementById(signedOut ? "signed-out" : "withdrawn");
  if (!notice || sending || !(signedOut || reply?.status === 404)) return;
  keepDraft(null);
  document.getElementById("flag")?.remove();
  document.querySelector(".workbench").replaceWith(notice.content);
  document.querySelector(".empty button")?.focus();
}
setInterval(watch, WATCH_MS);
document.addEventListener("visibilitychange", watch);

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
    [kind.value, value.value, args.value] = given;
  }
  kind.dispatchEvent(new Event("change"));
  document.getElementById("checks").append(row);
  return kind;
}

const asTyped = (check) => [
  check.type,
  check.name ?? check.text ?? JSON.stringify(check.json_schema),
  JSON.stringify(check.arguments ?? {}),
];

function fill(given, typed = asTyped) {
  for (const name of ["label", "corrected_answer", "note"]) form.elements[name].value = given[name];
  for (const box of form.querySelectorAll("[name=codes]")) box.checked = given.codes.includes(box.value);
  form.elements.critical.checked = given.critical;
  for (const side of ["required", "forbidden"]) given.checks?.[side].forEach((check) => addCheck(side, typed(check)));
}

// What was typed stays with this entry of the history, so Reload and Back keep it. It fills no other task's form.
function keepDraft(draft) {
  try {
    history.replaceState(draft && { draft, post: form.dataset.post }, "");
  } catch {} // Safari limits how often
}

function draft() {
  const rows = (side) =>
    [...form.querySelectorAll(`.check[data-side=${side}]`)].map((row) =>
      [...row.querySelectorAll("select, input")].map((field) => field.value),
    );
  return judgement(rows);
}

if (form && history.state?.post === form.dataset.post) fill(history.state.draft, (row) => row);
else if (form?.dataset.given) fill(JSON.parse(form.dataset.given));
for (const edit of ["input", "change"]) {
  document.addEventListener(edit, ({ target }) => form?.contains(target) && keepDraft(draft()));
}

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
  if (key === "Enter" && form?.isConnected && (command || !(typing || target.matches("a, button, summary")))) {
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
// A request's own label page needs no such name.
if (form?.dataset.lease && location.pathname === "/labeling") {
  const address = new URL(location);
  address.searchParams.set("lease", form.dataset.lease.split("/").pop());
  history.replaceState(history.state, "", address);
}

// A page from the back-forward cache shows a task that has since been labelled, or even withdrawn.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Any activity keeps the lease. If it has ended all the same, the label is still taken.
if (form?.dataset.lease) {
  let renewed = -Infinity;
  const renew = () => {
    if (sending || !form.isConnected || Date.now() - renewed < form.dataset.renewMs) return;
    renewed = Date.now();
    post(`${form.dataset.lease}/renew`, {}).catch(watch);
  };
  for (const activity of ["keydown", "pointerdown", "wheel"]) addEventListener(activity, renew, { passive: true });
}
