// The live page. It asks for the run and for one job's new points each second, and holds one more
// request open, whose reply brings the report just before longpole exits. Users' text goes into the
// page only as textContent.
"use strict";

const POLL_MS = 1000;
// The latest points may still change, so they are asked for again.
const POINTS_ASKED_AGAIN = 6;
// A rate over less time than this is mostly chance.
const SHORTEST_RATE_S = 0.05;
// Figures that are older than this are dated, as those of a job that has ended.
const OLD_S = 5;
const STATUSES_DRAWN = 6;
const MARGIN = {left: 58, right: 20, top: 12, bottom: 20};
const LABEL_ROW = 15;
const CHARACTER_WIDTH = 6.6;

const byId = id => document.getElementById(id);
let token = new URLSearchParams(location.search).get("token");
let run = null;
let chosen = 0; // The job whose timeline is drawn.
let hasChosen = false;
let pointerS = null; // The time under the pointer.
let hasEnded = false;
const timelines = new Map();

// Figures in words

function scaled(value, units) {
  const rounded = Number(value.toPrecision(3));
  const [size, unit] = units.findLast(([size]) => rounded >= size) ?? units[0];
  return Number((rounded / size).toPrecision(3)) + unit;
}

const orDash = format => value => value == null ? "–" : format(value);
const count = orDash(value => scaled(value, [[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"]]));
const rate = orDash(value => count(value) + "/s");
const share = orDash(value => scaled(value * 100, [[1, "%"]]));
const duration = orDash(ns => scaled(ns, [[1, " ns"], [1e3, " µs"], [1e6, " ms"], [1e9, " s"]]));
const whole = orDash(value => value.toLocaleString("en"));
const bound = (ns, isAtLeast) => (isAtLeast ? "≥ " : "") + duration(ns);
const latencyName = key => key.replace("_", ".");

function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(Math.floor);
  const two = value => String(value).padStart(2, "0");
  return (hours ? `${hours}:${two(minutes)}` : minutes) + ":" + two(rest);
}

function latencyText(point, key) {
  const latency = point?.latency_ns;
  const floor = latency?.at_least;
  return bound(latency?.[key], floor && (key === "mean" || latency[key] >= floor));
}

function jobName(job) {
  const hasSiblings = run.jobs.some(other => other.name === job.name && other.op !== job.op);
  return (job.arm ? job.arm + ": " : "") + job.name + (hasSiblings ? " " + job.op : "");
}

// Elements

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text ?? "";
  if (className)
    made.className = className;
  return made;
}

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes))
    made.setAttribute(name, value);
  made.textContent = text ?? "";
  return parent.appendChild(made);
}

// Leaves text that has not changed alone, so that it can be selected.
function setText(target, text) {
  if (target.textContent !== text)
    target.textContent = text;
}

// `columns` are [heading, text of an item, class]. One that has nothing to show is left out. Rows
// and cells are kept, so that a click or the focus is not lost to an update.
function fillTable(id, items, columns, rowClass = () => "") {
  const table = byId(id);
  const shown = columns.map(([heading, text, className]) =>
    ({heading, className, texts: items.map(text)}))
    .filter(column => column.texts.some(text => text && text !== "–"));
  table.createTHead().replaceChildren(element("tr"));
  table.tHead.rows[0].append(...shown.map(each => element("th", each.heading, each.className)));
  const body = table.tBodies[0] ?? table.createTBody();
  while (body.rows.length > items.length)
    body.deleteRow(-1);
  items.forEach((item, index) => {
    const row = body.rows[index] ?? body.insertRow();
    row.className = rowClass(item);
    while (row.cells.length > shown.length)
      row.deleteCell(-1);
    shown.forEach((column, place) => {
      const cell = row.cells[place] ?? row.insertCell();
      cell.className = column.className ?? "";
      setText(cell, column.texts[index] ?? "");
    });
  });
  byId(id + "-section").hidden = items.length === 0;
  return body.rows;
}

// Charts. Each has {lines, limits, format, isLog}; a line has {name, className, value(point)}.

function linearAxis(highest, ticksWanted) {
  const rough = (highest || 1) / ticksWanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(factor => factor * power).find(size => size >= rough);
  const steps = Math.ceil(rough * ticksWanted / step - 1e-9);
  return {ticks: Array.from({length: steps + 1}, (_, i) => i * step),
          share: value => value / (steps * step)};
}

function logAxis(lowest, highest) {
  const low = Math.floor(Math.log10(Math.max(lowest, 1)));
  const high = Math.max(Math.ceil(Math.log10(highest)), low + 1);
  const ticks = [];
  for (let power = low; power <= high; power += high - low > 6 ? 2 : 1)
    ticks.push(10 ** power);
  return {ticks, share: value => (Math.log10(Math.max(value, 1)) - low) / (high - low)};
}

function timeTicks(endS, width) {
  const rough = endS / Math.max(width / 90, 2);
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600].find(size => size >= rough)
    ?? 3600 * Math.ceil(rough / 3600);
  return Array.from({length: Math.floor(endS / step) + 1}, (_, i) => i * step);
}

// A line breaks between steps, and where a point has no value. A point alone is a level stroke.
function linePath(points, value, x, y) {
  const joins = (a, b) => a && b && value(a) != null && value(b) != null &&
    (a.step === b.step || timelines.get(chosen).resolution_s > 0);
  return points.map((point, i) => {
    if (value(point) == null)
      return "";
    const at = seconds => `${x(seconds).toFixed(1)} ${y(value(point)).toFixed(1)}`;
    return (joins(points[i - 1], point) ? "" : "M" + at(point.start_s)) +
      "L" + at((point.start_s + point.end_s) / 2) +
      (joins(point, points[i + 1]) ? "" : "L" + at(point.end_s));
  }).join("");
}

// Each mark has {start_s, text}. A text gets the room up to the next mark.
function drawMarks(svg, marks, className, frame, labelY) {
  let drawnX = -Infinity;
  marks.forEach((mark, i) => {
    const x = frame.x(mark.start_s);
    if (x - drawnX < 4)
      return;
    drawnX = x;
    const top = labelY ? labelY - 10 : frame.top;
    shape(svg, "path", {d: `M${x} ${top}V${frame.bottom}`, class: className});
    const room = Math.floor(((marks[i + 1] ? frame.x(marks[i + 1].start_s) : frame.right) - x - 6) /
                            CHARACTER_WIDTH);
    const text = mark.text.length <= room ? mark.text
      : mark.short ?? (room > 3 ? mark.text.slice(0, room - 1) + "…" : "");
    if (labelY && text.length <= room)
      shape(svg, "text", {x: x + 4, y: labelY}, text);
  });
}

function drawLegend(figure, chart, point) {
  figure.querySelector(".legend").replaceChildren(...chart.lines.map(line => {
    const item = element("li");
    shape(shape(item, "svg", {}), "path", {d: "M2 6H22", class: "line " + line.className});
    item.append(element("span", line.name, "words"),
                element("b", line.text ? line.text(point) : chart.format(line.value(point))));
    return item;
  }));
}

function drawChart(figure, chart, view) {
  const svg = figure.querySelector(":scope > svg");
  const width = Math.max(svg.getBoundingClientRect().width, 2 * MARGIN.left);
  const rows = view.isFirst ? view.marks.filter(kind => kind.marks.length > 0).length : 0;
  const top = MARGIN.top + rows * LABEL_ROW;
  const frame = {left: MARGIN.left, right: width - MARGIN.right, top, bottom: top + chart.height};
  frame.x = seconds => frame.left + Math.min(seconds / view.endS, 1) * (frame.right - frame.left);
  const values = [...chart.lines.flatMap(line => view.points.map(line.value)),
                  ...chart.limits.map(limit => limit.value)].filter(value => value != null);
  const axis = chart.isLog ? logAxis(Math.min(...values), Math.max(...values))
    : linearAxis(Math.max(...values) || chart.emptyTop, chart.height / 36);
  const y = value => frame.bottom - axis.share(value) * chart.height;
  const across = value => `M${frame.left} ${y(value)}H${frame.right}`;

  svg.replaceChildren();
  svg.setAttribute("height", frame.bottom + MARGIN.bottom);
  svg.setAttribute("aria-label", figure.querySelector("h3").textContent + ", over time");
  for (const step of run.steps.filter(step => step.verdict === "broken"))
    shape(svg, "rect", {x: frame.x(step.start_s), y: top, height: chart.height,
                        width: frame.x(step.end_s) - frame.x(step.start_s), class: "broken-step"});
  for (const tick of axis.ticks) {
    shape(svg, "path", {d: across(tick), class: "grid"});
    shape(svg, "text", {x: frame.left - 6, y: y(tick) + 4, class: "end"}, chart.format(tick));
  }
  for (const tick of timeTicks(view.endS, width))
    shape(svg, "text", {x: frame.x(tick), y: frame.bottom + 16, class: "middle"}, clock(tick));
  view.marks.filter(kind => kind.marks.length > 0).forEach((kind, row) =>
    drawMarks(svg, kind.marks, kind.className, frame, view.isFirst && (row + 1) * LABEL_ROW));
  for (const line of [...chart.lines].reverse())
    shape(svg, "path", {d: linePath(view.points, line.value, frame.x, y),
                        class: "line " + line.className});
  for (const limit of chart.limits) {
    shape(svg, "path", {d: across(limit.value), class: "ceiling " + limit.className});
    const textY = y(limit.value) + (y(limit.value) < top + 14 ? 13 : -4);
    shape(svg, "text", {x: frame.right - 2, y: textY, class: "end caption"},
          `${limit.name} ${chart.format(limit.value)}`);
  }
  if (pointerS != null)
    shape(svg, "path", {d: `M${frame.x((view.point.start_s + view.point.end_s) / 2)} ${top}` +
                           `V${frame.bottom}`, class: "pointer"});
  drawLegend(figure, chart, view.point);
}

const hasRates = point => point.per_second != null && point.active_s >= SHORTEST_RATE_S;

function rateChart({points, limits}) {
  const line = (name, className, key) =>
    ({name, className, value: point => hasRates(point) ? point[key] : null});
  const lines = [line("achieved", "c0", "per_second"), line("asked", "asked", "asked_per_second")];
  return {
    lines: lines.filter(each => points.some(point => each.value(point) != null)),
    limits: limits.per_second ? [{name: "at least", value: limits.per_second, className: "c0"}] : [],
    format: rate, height: 130,
  };
}

function latencyChart({points, limits}) {
  const colours = {p50: "c2", p99: "c0", p99_9: "c1", max: "c3"};
  const keys = ["p50", "p90", "p95", "p99", "p99_9", "p99_99", "mean", "max"].filter(key =>
    points.some(point => point.latency_ns) && (key in colours || key in limits.latency_ns));
  return {
    lines: keys.map(key => ({name: latencyName(key), className: colours[key] ?? "c5",
                             value: point => point.latency_ns?.[key],
                             text: point => latencyText(point, key)})),
    limits: Object.entries(limits.latency_ns).map(([key, value]) =>
      ({name: latencyName(key) + " limit", value, className: colours[key] ?? "c5"})),
    format: duration, height: 150, isLog: true,
  };
}

// The names in a map that each point has, the most frequent first.
function commonest(points, key, most) {
  const totals = new Map();
  for (const point of points)
    for (const [name, number] of Object.entries(point[key]))
      totals.set(name, (totals.get(name) ?? 0) + number);
  return [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, most).sort();
}

function errorChart({points, limits}) {
  const line = (name, className, errors) => ({name, className, value: point =>
    point.ok + point.errors > 0 ? errors(point) / (point.ok + point.errors) : null});
  const causes = commonest(points, "causes", 3);
  return {
    lines: causes.length === 1 ? [line(causes[0], "failing", point => point.errors)] : [
      line("all", "failing", point => point.errors),
      ...causes.map((name, i) => line(name, "c" + (i + 3), point => point.causes[name] ?? 0))],
    limits: limits.errors == null ? []
      : [{name: "limit", value: limits.errors, className: "failing"}],
    format: share, height: 72, emptyTop: 0.01,
  };
}

function statusChart({points}) {
  return {
    lines: commonest(points.filter(hasRates), "statuses", STATUSES_DRAWN).map((name, i) => ({
      name, className: "c" + i,
      value: point => hasRates(point) ? (point.statuses[name] ?? 0) / point.active_s : null})),
    limits: [], format: rate, height: 72,
  };
}

const timelineEndS = () => Math.max(run.elapsed_s, hasEnded ? 0.1 : 10);

function showTimeline() {
  const timeline = timelines.get(chosen);
  const points = timeline?.points ?? [];
  byId("timeline-section").hidden = points.length === 0;
  if (points.length === 0)
    return;
  const distance = point => Math.abs((point.start_s + point.end_s) / 2 - pointerS);
  const point = pointerS == null ? points.findLast(hasRates) ?? points.at(-1)
    : points.reduce((best, each) => distance(each) < distance(best) ? each : best);
  const steps = run.step_count === 1 ? [] : run.steps.map(step =>
    ({start_s: step.start_s, text: step.label || "step " + step.number, short: `${step.number}`}));
  const phases = timeline.phases.filter(phase => phase.start_s < run.elapsed_s)
    .map(phase => ({start_s: phase.start_s, text: phase.name}));
  const view = {points, point, endS: timelineEndS(), isFirst: true, marks: [
    {marks: steps, className: "step-start"}, {marks: phases, className: "phase-start"}]};
  const charts = {rate: rateChart, latency: latencyChart, errors: errorChart, statuses: statusChart};
  for (const [id, describe] of Object.entries(charts)) {
    const chart = describe(timeline);
    byId(id).hidden = chart.lines.length === 0;
    if (chart.lines.length > 0) {
      drawChart(byId(id), chart, view);
      view.isFirst = false;
    }
  }
  setText(byId("timeline-title"), "Timeline of " + jobName(timeline));
  setText(byId("readout"), `The legends give the figures at ${clock(point.start_s)}` +
    (point.agents > 1 ? `, from ${whole(point.agents)} agents.` : "."));
  setText(byId("timeline-note"), [
    run.steps.some(step => step.verdict === "broken") ? "Shaded steps broke a limit or failed a probe." : "",
    timeline.resolution_s > 0 ? `Points are joined in stretches of ${timeline.resolution_s} s, ` +
      "which show their mean rates and their highest percentiles." : ""].join(" "));
}

// The rest of the page

function activityText() {
  const step = run.steps.at(-1);
  const name = step && run.step_count !== 1
    ? `Step ${step.number}${run.step_count ? " of " + run.step_count : ""}` +
      (step.label ? ` (${step.label})` : "") : "";
  const left = run.left_s == null ? "" : `, ${clock(Math.ceil(run.left_s))} left`;
  const {status, exit_status: exit, error, reason} = run.outcome ?? {};
  const text = {
    starting: "starting",
    preparing: `${run.progress?.subject}: ${Math.floor(100 * run.progress?.fraction)}%`,
    warming_up: "warming up" + left,
    measuring: "measuring" + left,
    draining: "waiting for the last answers",
    between_steps: "done",
    finished: `${status === "complete" ? "finished" : status}, with exit status ${exit}` +
      (error || reason ? ": " + (error ?? reason) : ""),
  }[run.state];
  const inStep = name && run.state !== "preparing" && run.state !== "finished";
  return (run.stopping ? "Stopping. " : "") +
    (inStep ? `${name}: ${text}` : text[0].toUpperCase() + text.slice(1));
}

function showStatus() {
  const title = run.name ?? (run.command?.split(" ", 2).join(" ") || "longpole");
  setText(byId("title"), title);
  document.title = title + (run.outcome ? " (ended)" : "");
  setText(byId("command"), run.command ?? "");
  byId("command").title = run.command ?? "";
  setText(byId("activity"), activityText());
  setText(byId("elapsed"), clock(run.elapsed_s));
  byId("progress").hidden = !run.progress;
  byId("progress").value = run.progress?.fraction ?? 0;
  byId("stop-form").hidden = run.outcome != null;
  byId("stop").disabled = run.stopping;
  const exit = run.outcome?.exit_status ?? 0;
  byId("status").className = "finding" + (exit === 0 ? "" : exit <= 3 ? " bad" : " doubt");
}

function showJobs() {
  const latency = key => [latencyName(key), job => latencyText(job.latest, key), "number"];
  const rows = fillTable("jobs", run.jobs, [
    ["Job", jobName],
    ["As of", job => run.elapsed_s - job.latest?.end_s > OLD_S ? clock(job.latest.end_s) : ""],
    ["Asked", job => rate(job.latest?.asked_per_second), "number"],
    ["Achieved", job => rate(job.latest?.per_second), "number"],
    latency("p50"), latency("p99"), latency("max"),
    ["Successes so far", job => whole(job.ok), "number"],
    ["Errors so far", job => whole(job.failed + job.timed_out + job.unsent), "number"],
  ]);
  byId("jobs").classList.toggle("several", rows.length > 1);
  for (const row of rows.length > 1 ? rows : []) {
    row.tabIndex = 0;
    row.ariaSelected = row.sectionRowIndex === chosen;
  }
  setText(byId("jobs-title"), hasEnded ? "The last figures before the end" : "Latest figures");
}

function showAgents() {
  const fleet = run.fleet;
  fillTable("agents", fleet?.slowest ?? [], [
    ["Agent", agent => agent.name ?? "agent " + agent.index],
    ["Silent for", agent => agent.silent_s && clock(agent.silent_s), "number"],
    ["p99", agent => bound(agent.p99_ns, agent.p99_at_least), "number"],
    ["Achieved", agent => rate(agent.per_second), "number"],
    ["Errors", agent => whole(agent.errors), "number"],
    ["Host", agent => agent.host],
    ["Slowest in", agent => run.jobs.length > 1 && agent.job ? jobName(agent.job) : ""],
  ], agent => agent.silent_s ? "bad" : "");
  if (fleet)
    setText(byId("agents-note"), `${whole(fleet.reporting)} of ${whole(fleet.agents)} agents are ` +
      "reporting. Each one's p99 and rate are of its latest interval.");
}

function showProbes() {
  const name = probe => (probe.arm ? probe.arm + ": " : "") + probe.name;
  const breached = run.probes.filter(probe => probe.breaches > 0);
  byId("breaches").hidden = breached.length === 0 || hasEnded;
  setText(byId("breaches"), breached.map(probe => `The probe "${name(probe)}" failed at ` +
    `${clock(probe.first_breach_s)}: ${probe.first_breach}.`).join(" "));
  fillTable("probes", run.probes, [
    ["Probe", name],
    ["Attempts", probe => whole(probe.attempts), "number"],
    ["Breaches", probe => whole(probe.breaches), "number"],
    ["First breach", probe => probe.first_breach],
  ], probe => probe.breaches > 0 ? "bad" : "");
}

function showSteps() {
  fillTable("steps", run.step_count === 1 ? [] : [...run.steps].reverse(), [
    ["Step", step => String(step.number), "number"],
    ["Setting", step => step.label],
    ["Limits", step => step.verdict.replace("_", " ")],
    ["Achieved", step => rate(step.per_second), "number"],
    ["Highest p99", step => bound(step.p99_ns, step.p99_at_least), "number"],
    ["Errors", step => whole(step.errors), "number"],
    ["Why", step => step.reason],
  ], step => ({broken: "bad", not_judged: "doubt"})[step.verdict] ?? "");
}

function show() {
  showStatus();
  showJobs();
  showTimeline();
  showAgents();
  showProbes();
  showSteps();
}

function showTrouble(text) {
  byId("trouble").hidden = !text;
  setText(byId("trouble"), text ?? "");
}

// The frame is as tall as the report. A link within it would lead to this page, so it is followed
// here.
function adoptReport() {
  const frame = byId("report");
  const report = frame.contentDocument;
  report.body.style.padding = "1rem 0";
  new ResizeObserver(() => {
    frame.style.height = Math.ceil(report.documentElement.getBoundingClientRect().height) + 4 + "px";
  }).observe(report.documentElement);
  report.addEventListener("click", event => {
    const link = event.target.closest("a");
    if (link) {
      event.preventDefault();
      report.getElementById(link.hash?.slice(1))?.scrollIntoView();
    }
  });
}

// Talking to longpole

const pause = () => new Promise(resolve => setTimeout(resolve, POLL_MS));

async function ask(path, method = "GET") {
  const headers = token ? {Authorization: "Bearer " + token} : {};
  const reply = await fetch("api/v1/" + path, {method, headers});
  const body = await reply.json();
  if (!reply.ok)
    throw Object.assign(new Error(body.error), {status: reply.status});
  return body;
}

async function updateTimeline(job) {
  const known = timelines.get(job);
  const fromS = known?.points.at(-POINTS_ASKED_AGAIN)?.start_s ?? 0;
  let timeline = await ask(`run/timeline?job=${job}&from_s=${fromS}`);
  if (known && known.resolution_s !== timeline.resolution_s)
    timeline = await ask(`run/timeline?job=${job}`);
  else if (known)
    timeline.points.unshift(...known.points.filter(
      point => point.start_s < (timeline.points[0]?.start_s ?? Infinity)));
  if (!hasEnded || !timelines.has(job))
    timelines.set(job, timeline);
}

// The first of grow's entries is its control, which nobody came to watch.
function chooseSlowest(jobs) {
  const medians = jobs.map(job => job.latest?.latency_ns?.p50 ?? 0);
  chosen = medians.indexOf(Math.max(...medians));
  hasChosen = jobs.length > 1;
}

async function poll() {
  for (let failures = 0; !hasEnded; await pause()) {
    if (document.hidden && run)
      continue;
    try {
      const latest = await ask("run");
      if (latest.start_time !== run?.start_time && !hasEnded)
        timelines.clear(); // Another run has taken the address.
      if (!hasChosen && !hasEnded && latest.jobs[0]?.op === "timed")
        chooseSlowest(latest.jobs);
      if (latest.jobs[chosen])
        await updateTimeline(chosen);
      if (hasEnded)
        return;
      run = latest;
      if (failures > 0)
        showTrouble(null);
      failures = 0;
      show();
    } catch (error) {
      // The first may only mean that the end is on its way.
      if (!hasEnded && failures++ > 0)
        showTrouble(error.status ? error.message
          : "longpole does not answer, so these figures are old. It may have been killed.");
    }
  }
}

async function awaitEnd() {
  let end = {};
  while (!end.run)
    end = await ask("run/end").catch(() => pause().then(() => ({})));
  hasEnded = true;
  run = end.run;
  timelines.clear();
  end.timelines.forEach((timeline, job) => timelines.set(job, timeline));
  showTrouble(null);
  if (end.report) {
    byId("report-section").hidden = false;
    byId("report").srcdoc = end.report;
  }
  show();
}

async function stop(event) {
  event.preventDefault();
  token = byId("token").value.trim() || token;
  try {
    await ask("run/stop", "POST");
    byId("stop").disabled = true;
    showTrouble(null);
  } catch (error) {
    const needsToken = error.status === 401;
    showTrouble(needsToken ? "To stop the run, enter the token that longpole printed as it started."
                           : "The run was not stopped: " + error.message);
    byId("token").hidden = !needsToken;
    byId("token").focus();
  }
}

async function choose(event) {
  const row = event.target.closest("tbody tr");
  if (!row || (event.type === "keydown" && event.key !== "Enter"))
    return;
  chosen = row.sectionRowIndex;
  hasChosen = true;
  await updateTimeline(chosen).catch(() => {}); // After the end, what is known must do.
  show();
}

function point(event) {
  const box = byId("timeline").getBoundingClientRect();
  const across = (event.clientX - box.left - MARGIN.left) / (box.width - MARGIN.left - MARGIN.right);
  pointerS = event.type === "pointerleave" ? null : across * timelineEndS();
  showTimeline();
}

byId("stop-form").addEventListener("submit", stop);
byId("jobs").addEventListener("click", choose);
byId("jobs").addEventListener("keydown", choose);
byId("timeline").addEventListener("pointermove", point);
byId("timeline").addEventListener("pointerleave", point);
byId("report").addEventListener("load", adoptReport);
addEventListener("resize", showTimeline);
poll();
awaitEnd();
