// Zoom and hover for Gantt charts. The page is whole without it: gantt.c draws the first picture,
// and draw() below follows the same rules.
"use strict";
for (const chart of document.querySelectorAll(".gantt")) {
  const find = (selector) => chart.querySelector(selector);
  const [origin, unit, width, rowsMax, namedMax] =
    ["origin", "unit", "width", "rows", "named"].map((key) => Number(chart.dataset[key]));
  const isClock = "clock" in chart.dataset;
  const field = find(".field");

  // A line is: the step from the last task's beginning, the wait, the run, a mark, a name, a hover.
  let at = 0;
  const tasks = find(".data").textContent.split("\n").filter(Boolean).map((line) => {
    const [step, wait, run, mark, name, hover] = line.split("\t");
    at += Number(step);
    const middle = at + Number(wait);
    return {from: at, middle, to: middle + Number(run), marked: mark === "1", name, hover};
  });

  const add = (parent, tag, className, text) =>
    Object.assign(parent.appendChild(document.createElement(tag)), {className, textContent: text});
  const readout = add(chart, "p", "readout", "");
  const reset = add(readout, "button", "", "Show all");
  const hint = "Drag to zoom, or double-click. Point at a row for its task.";
  const status = add(readout, "span", "", hint);
  chart.classList.add("live");

  function duration(seconds) {
    const units = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "us"]];
    const [size, name] = units.find(([size]) => seconds >= size) || units[2];
    return `${Number((seconds / size).toPrecision(3))} ${name}`;
  }

  function drawRuler(from, to) {
    const steps = [1e-3, 0.01, 0.1, 0.5, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200,
                   21600, 43200, 86400, 172800, 604800];
    const step = steps.find((size) => size * 6 >= to - from) || (to - from) / 6;
    const [begin, end] = step > 604800 ? [0, 10] : step >= 86400 ? [5, 10] : step >= 21600 ? [5, 16]
      : [11, step >= 60 ? 16 : step >= 1 ? 19 : 23];
    const ruler = find(".ruler");
    ruler.textContent = "";
    for (let n = Math.ceil(from / step); n * step <= to; n++) {
      const share = (n * step - from) / (to - from);
      const text = isClock
        ? new Date(Math.round(n * step * 1000)).toISOString().slice(begin, end).replace("T", " ")
        : step < 60 ? `${Number((n * step).toFixed(3))} s` : `${n * step / 60} min`;
      add(ruler, "span", share < 0.04 ? "first" : share > 0.96 ? "last" : "", text)
        .style.left = `${100 * share}%`;
    }
  }

  let view;
  let shown = [];
  function draw() {
    const count = view.end - view.first;
    const rows = Math.min(count, rowsMax);
    const place = (time) =>
      Math.min(Math.max((time - view.from) / (view.to - view.from), 0), 1) * width;
    const gap = rows * 4 <= rowsMax ? 0.15 : 0;
    const box = (from, to, row) => to < view.from || from > view.to || from === to ? ""
      : `M${place(from)} ${row + gap}h${Math.max(place(to) - place(from), 1)}` +
        `v${1 - 2 * gap}H${place(from)}z`;
    const paths = {others: "", waiting: "", running: "", marked: ""};
    shown = [];
    for (let row = 0; row < rows; row++) {
      const group = tasks.slice(view.first + Math.floor(row * count / rows),
                                view.first + Math.floor((row + 1) * count / rows));
      let [longest, from, to] = [group[0], Infinity, -Infinity];
      for (const task of group) {
        if (task.middle - task.from > longest.middle - longest.from) longest = task;
        [from, to] = [Math.min(from, task.from), Math.max(to, task.to)];
        if (task.marked) paths.marked += box(task.from, task.to, row);
      }
      if (group.length > 1) paths.others += box(from, to, row);
      paths.waiting += box(longest.from, longest.middle, row);
      paths.running += box(longest.middle, longest.to, row);
      shown.push({task: longest, among: group.length});
    }
    find("svg").setAttribute("viewBox", `0 0 ${width} ${rows}`);
    for (const [name, path] of Object.entries(paths)) find(`path.${name}`).setAttribute("d", path);
    const names = find(".names");
    names.textContent = "";
    field.style.height = count <= namedMax ? `${1.1 * count}rem` : `${rowsMax}px`;
    if (count <= namedMax) for (const {task} of shown) add(names, "div", "name", task.name || "");
    drawRuler(origin + view.from * unit, origin + view.to * unit);
    reset.disabled = count === tasks.length && view.whole;
  }

  // Shows those tasks, over the times given or else over all of theirs.
  function show(first, end, from, to) {
    first = Math.min(Math.max(Math.floor(first), 0), tasks.length - 1);
    end = Math.min(Math.max(Math.ceil(end), first + 1), tasks.length);
    const whole = from === undefined;
    if (whole) {
      [from, to] = [Infinity, -Infinity];
      for (const task of tasks.slice(first, end))
        [from, to] = [Math.min(from, task.from), Math.max(to, task.to)];
    }
    view = {first, end, from, to: Math.max(to, from + 1), whole};
    draw();
  }

  function locate(event) {
    const box = field.getBoundingClientRect();
    const within = (share) => Math.min(Math.max(share, 0), 0.999999);
    const x = within((event.clientX - box.left) / box.width);
    const y = within((event.clientY - box.top) / box.height);
    return {x, y, time: view.from + x * (view.to - view.from),
            row: view.first + y * (view.end - view.first)};
  }

  let drag = null;
  function endDrag() {
    if (drag) drag.box.remove();
    drag = null;
  }
  field.onpointerdown = (event) => {
    endDrag();
    drag = {start: locate(event), box: add(field, "div", "selection", "")};
    field.setPointerCapture(event.pointerId);
  };
  field.onpointermove = (event) => {
    const here = locate(event);
    const {task, among} = shown[Math.floor(here.y * shown.length)];
    status.textContent = `${task.name || "A task"}: waited ` +
      `${duration((task.middle - task.from) * unit)}, ran ` +
      `${duration((task.to - task.middle) * unit)}${task.hover ? `; ${task.hover}` : ""}` +
      (among > 1 ? ` (the longest wait of the ${among} in this row)` : "");
    if (drag) Object.assign(drag.box.style, {
      left: `${100 * Math.min(here.x, drag.start.x)}%`,
      top: `${100 * Math.min(here.y, drag.start.y)}%`,
      width: `${100 * Math.abs(here.x - drag.start.x)}%`,
      height: `${100 * Math.abs(here.y - drag.start.y)}%`,
    });
  };
  field.onpointerup = (event) => {
    const [a, b] = [drag && drag.start, locate(event)];
    endDrag();
    if (a && Math.abs(a.x - b.x) > 0.01 && Math.abs(a.y - b.y) > 0.01)
      show(Math.min(a.row, b.row), Math.max(a.row, b.row), Math.min(a.time, b.time),
           Math.max(a.time, b.time));
  };
  field.onpointercancel = endDrag;
  field.onpointerleave = () => { status.textContent = hint; };
  field.ondblclick = (event) => {
    const [{row}, reach] = [locate(event), (view.end - view.first) / 10];
    show(row - reach, row + reach);
  };
  reset.onclick = () => show(0, tasks.length);
  reset.onclick();
}
