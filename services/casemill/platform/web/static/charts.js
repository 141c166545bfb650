// Hover values and choosing a range of time, by mouse, touch or keyboard, for the charts of charts.py.
(() => {
  const DRAG_PIXELS = 8;
  const hint = Object.assign(document.createElement("div"), { className: "chart-hint", role: "status", hidden: true });
  let hide = () => {};

  function say(lines, x, y) {
    hint.replaceChildren(...lines.map(([tone, text]) => {
      const className = tone && tone !== "muted" ? `keyed ${tone}` : tone;
      return Object.assign(document.createElement("div"), { className, textContent: text });
    }));
    hint.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = hint;
    const left = x + 14 + width < document.documentElement.clientWidth ? x + 14 : x - 14 - width;
    hint.style.left = `${Math.max(4, left)}px`;
    hint.style.top = `${Math.max(4, y - height - 8)}px`;
  }

  function shape(svg, name, attributes) {
    const made = svg.appendChild(document.createElementNS(svg.namespaceURI, name));
    for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
    return made;
  }

  // `show(index)` draws one of `count` hover values, and returns what takes it away.
  function stepper(figure, count, show) {
    const state = { index: 0 };
    state.go = (index) => {
      hide();
      state.index = Math.min(Math.max(index, 0), count - 1);
      const undo = show(state.index);
      hide = () => { undo(); hint.hidden = true; };
    };
    figure.tabIndex = 0;
    figure.addEventListener("focus", () => figure.matches(":focus-visible") && requestAnimationFrame(() => state.go(state.index)));
    figure.addEventListener("blur", () => hide());
    figure.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
    figure.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -count, End: count }[event.key];
      if (event.key === "Escape") hide();
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      state.go(state.index + move);
    });
    return state;
  }

  function rows(figure) {
    const entries = [...figure.querySelectorAll(".entry")];
    const texts = entries.map((entry) => entry.removeChild(entry.querySelector("title")).textContent);
    const state = stepper(figure, entries.length, (index) => {
      const entry = entries[index], dot = entry.querySelector(".dot").getBoundingClientRect();
      entry.classList.add("pointed");
      say([["", texts[index]]], dot.right, dot.top);
      return () => entry.classList.remove("pointed");
    });
    entries.forEach((entry, index) => entry.addEventListener("pointerenter", () => state.go(index)));
  }

  function times(figure) {
    const svg = figure.querySelector("svg"), hints = JSON.parse(figure.dataset.hints);
    const since = Number(figure.dataset.since), until = Number(figure.dataset.until);
    const bottom = svg.getAttribute("height") - 22;
    let from = null, to = null, pressedAt = null, chosen = null;

    const place = (event) => {
      const box = svg.getBoundingClientRect();
      return Math.min(Math.max((100 * (event.clientX - box.left)) / box.width, 0), 100);
    };
    const nearest = (x) => hints.reduce((best, [at], index) => (Math.abs(at - x) < Math.abs(hints[best][0] - x) ? index : best), 0);
    const state = stepper(figure, hints.length, (index) => {
      const [x, when, lines] = hints[index], box = svg.getBoundingClientRect();
      const cursor = shape(svg, "line", { class: "cursor", x1: `${x}%`, x2: `${x}%`, y1: 0, y2: bottom });
      say([["muted", when], ...lines], box.left + (box.width * x) / 100, box.top + 24);
      return () => cursor.remove();
    });

    function choose(start, end) {
      chosen?.remove();
      [from, to] = [start, end];
      const size = { x: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%`, y: 0, height: bottom };
      chosen = from === null ? null : shape(svg, "rect", { class: "chosen", ...size });
    }

    function open() {
      const unit = until - since > 3 * 3600 ? 60 : 1, address = new URL(figure.dataset.selects || location.href, location.href);
      const moment = (x, round) => new Date(1000 * unit * round((since + ((until - since) * x) / 100) / unit)).toISOString().replace(".000", "");
      const [start, end] = [Math.min(from, to), Math.max(from, to)];
      choose(null, null);
      if (start === end || since === until) return;
      address.searchParams.set("since", moment(start, Math.floor));
      address.searchParams.set("until", moment(end, Math.ceil));
      for (const stale of ["page", "days"]) address.searchParams.delete(stale);
      location.assign(address);
    }

    figure.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pressedAt = { pixel: event.clientX, x: place(event) };
      figure.setPointerCapture(event.pointerId);
      state.go(nearest(pressedAt.x));
    });
    figure.addEventListener("pointermove", (event) => {
      if (pressedAt && (chosen || Math.abs(event.clientX - pressedAt.pixel) > DRAG_PIXELS)) choose(pressedAt.x, place(event));
      state.go(nearest(place(event)));
    });
    figure.addEventListener("pointerup", () => { pressedAt = null; if (chosen) open(); });
    figure.addEventListener("pointercancel", () => { pressedAt = null; choose(null, null); });

    // Shift with the arrows chooses a range, and Enter opens it.
    let before = 0;
    figure.addEventListener("keydown", () => { before = state.index; }, { capture: true });
    figure.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && chosen) open();
      else if (event.key === "Escape" || (state.index !== before && !event.shiftKey)) { pressedAt = null; choose(null, null); }
      else if (state.index !== before) choose(from ?? hints[before][0], hints[state.index][0]);
    });
    figure.setAttribute("aria-description", "Arrow keys read the values. With Shift they choose a range, which Enter opens.");
  }

  function enliven() {
    for (const figure of document.querySelectorAll(".figure:not([tabindex])")) {
      figure.role = "group";
      figure.ariaLabel = figure.querySelector("svg").ariaLabel;
      (figure.dataset.hints ? times : rows)(figure);
    }
  }

  document.body.append(hint);
  addEventListener("scroll", () => hide(), { capture: true, passive: true });
  // A page that refreshes itself brings new charts.
  new MutationObserver(enliven).observe(document.querySelector("main") ?? document.body, { childList: true, subtree: true });
  enliven();
})();
