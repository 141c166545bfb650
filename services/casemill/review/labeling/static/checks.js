// A judgement's checks: one row each, which a key or a click on a tool adds.

const list = document.getElementById("checks");
const HINTS = {
  phrase: "Text in the answer",
  tool_call: "The tool's name",
  schema: "A JSON Schema for the answer",
  rubric: "What a judge should decide",
  outcome: "answer, handoff or refusal",
  json: '{"type": "regex", "pattern": "…"}',
};

const rows = () => [...list.children];
const changed = () => list.dispatchEvent(new Event("change", { bubbles: true }));

function typedIn(row) {
  const [value, kind, args] = [...row.querySelectorAll("input, select")].map((field) => field.value);
  return { side: row.dataset.side, kind, value, args };
}

export const typedChecks = () => rows().map(typedIn);

function parsed(text, what) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${what} must be JSON.`);
  }
}

function checkOf({ kind, value, args }) {
  if (kind === "tool_call") return { type: kind, name: value, arguments: parsed(args.trim() || "{}", "A tool's arguments") };
  if (kind === "schema") return { type: kind, json_schema: parsed(value, "A schema") };
  return kind === "json" ? parsed(value, "That check") : { type: kind, text: value };
}

export function expectation() {
  const expected = { required: [], forbidden: [], outcomes: [] };
  for (const typed of typedChecks()) {
    const value = typed.value.trim();
    if (value && typed.kind === "outcome") expected.outcomes.push(value);
    else if (value) expected[typed.side].push(checkOf({ ...typed, value }));
    else if (typed.kind === "tool_call" && typed.args.trim()) throw new Error("Name the tool that those arguments are for.");
  }
  return expected;
}

// A label from a sheet or a program may hold kinds that have no fields here. Those are kept as JSON.
function asTyped(check) {
  if (check.type === "tool_call") {
    return { kind: check.type, value: check.name, args: Object.keys(check.arguments).length ? JSON.stringify(check.arguments) : "" };
  }
  if (check.type === "schema") return { kind: check.type, value: JSON.stringify(check.json_schema) };
  const fitsALine = check.type in HINTS && !/[\r\n]/.test(check.text);
  return fitsALine ? { kind: check.type, value: check.text } : { kind: "json", value: JSON.stringify(check) };
}

export const typedFrom = (expected) => [
  ...["required", "forbidden"].flatMap((side) => (expected?.[side] ?? []).map((check) => ({ side, ...asTyped(check) }))),
  ...(expected?.outcomes ?? []).map((value) => ({ side: "required", kind: "outcome", value })),
];

function addCheck(typed) {
  const row = document.getElementById("check").content.firstElementChild.cloneNode(true);
  const [value, kind, args, remove] = row.querySelectorAll("input, select, button");
  row.dataset.side = typed.side;
  row.querySelector("legend").textContent = typed.side === "required" ? "Required" : "Forbidden";
  if (typed.side === "forbidden") kind.querySelector("[value=outcome]").remove();
  [kind.value, value.value, args.value] = [typed.kind ?? "phrase", typed.value ?? "", typed.args ?? ""];
  const fit = () => {
    value.placeholder = HINTS[kind.value];
    value.setAttribute("list", kind.value === "tool_call" ? "tools" : "");
    args.hidden = kind.value !== "tool_call";
  };
  kind.addEventListener("change", fit);
  fit();
  remove.addEventListener("click", () => {
    row.remove();
    changed();
  });
  list.append(row);
  return value;
}

export function fillChecks(typed) {
  list.replaceChildren();
  typed.forEach(addCheck);
}

const naming = (tool) => rows().filter((row) => typedIn(row).kind === "tool_call" && typedIn(row).value.trim() === tool);

// A second click takes the check back, and the other button turns it round. One with typed arguments stays.
function pickTool({ tool, side }) {
  const plain = naming(tool).filter((row) => !typedIn(row).args.trim());
  plain.forEach((row) => row.remove());
  if (!plain.some((row) => row.dataset.side === side)) addCheck({ side, kind: "tool_call", value: tool }).scrollIntoView({ block: "nearest" });
  changed();
}

export function showToolPicks() {
  const picked = typedChecks().filter((each) => each.kind === "tool_call" && !each.args.trim());
  for (const button of document.querySelectorAll("[data-tool]")) {
    button.ariaPressed = picked.some((each) => each.side === button.dataset.side && each.value.trim() === button.dataset.tool);
  }
}

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  if (button?.dataset.add) addCheck({ side: button.dataset.add }).focus();
  if (!button?.dataset.tool) return;
  pickTool(button.dataset);
  if (detail) button.blur(); // after the mouse, Enter submits rather than clicking again
});
