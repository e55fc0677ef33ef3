"use strict";
// Text from the model goes into the page through text nodes alone.
const data = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_ONCE = 200, FLOAT16_MAX = 65504;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}
/** "div.a.b" is a div of the classes a and b. */
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  return fill(document.createElement(tag), classes.length ? { class: classes.join(" ") } : {}, children);
}
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (rows, value) => rows.reduce((total, row) => total + (value(row) || 0), 0);
const largest = (rows, value) => rows.reduce((most, row) => Math.max(most, value(row) || 0), 0);
const whole = (count) => count.toLocaleString("en");
const dims = (shape) => (shape ? `[${shape.join(", ")}]` : "");
const product = (shape) => shape.reduce((total, size) => total * size, 1);
function number(x) {
  if (x == null) return "";
  return x && (Math.abs(x) < 1e-3 || Math.abs(x) >= 1e5) ? x.toExponential(1) : String(+x.toPrecision(3));
}
function scaled(count, step, units) {
  const power = Math.min(Math.floor(Math.log(Math.max(count, 1)) / Math.log(step)), units.length - 1);
  return `${+(count / step ** power).toPrecision(3)} ${units[power]}`.trim();
}
const amount = (count) => scaled(count, 1000, ["", "k", "M", "G", "T"]);
const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const duration = (ms) => (ms < 1 ? `${Math.round(ms * 1000)} µs` : `${number(ms)} ms`);
const badge = (tone, text) => el(`span.badge.${tone}`, text);
const heading = (title, about) => el("div", el("h2", title), about && el("p", about));

function bar(tone, share, text) {
  const mark = el("i");
  mark.style.width = share ? `max(2px, ${100 * share}%)` : 0;
  return el(`div.bar.${tone}`, text, el("span", mark));
}

/** A column has a title and the value to sort by, and may have `cell`, `width`, `right` and `falling`.
    Rows are made as they are scrolled to. */
function table(head, rows, columns, words) {
  const body = el("tbody"), count = el("span.dim"), more = el("button.more", "Show more");
  const filter = fill(el("input"), { type: "search", placeholder: "Filter", "aria-label": "Filter" }, []);
  const scroller = el("div.scroller", el("table", el("thead", el("tr", columns.map(header))), body));
  let sorted = rows, chosen = rows;

  function header(column) {
    const cell = el(column.right ? "th.right" : "th", el("button", column.title));
    cell.style.width = column.width ? `${column.width}px` : "";
    cell.onclick = () => {
      const before = cell.getAttribute("aria-sort");
      const falling = before ? before === "ascending" : Boolean(column.right || column.falling);
      for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", falling ? "descending" : "ascending");
      const keyed = rows.map((row) => [column.value(row) ?? -Infinity, row]);
      sorted = keyed.sort(([a], [b]) => ((a > b) - (a < b)) * (falling ? -1 : 1)).map(([, row]) => row);
      restart();
    };
    return cell;
  }
  function extend() {
    for (const row of chosen.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(el("tr", columns.map((each) => el(each.right ? "td.right" : "td", (each.cell || each.value)(row)))));
    }
    count.textContent =
      `${whole(body.rows.length)} of ${whole(chosen.length)} rows. Click one to see its text in full.`;
    more.hidden = body.rows.length === chosen.length;
  }
  function restart() {
    const wanted = filter.value.toLowerCase();
    chosen = sorted.filter((row) => words(row).toLowerCase().includes(wanted));
    body.replaceChildren();
    scroller.scrollTop = 0;
    extend();
  }
  filter.oninput = restart;
  more.onclick = extend;
  body.onclick = (event) => getSelection().isCollapsed && event.target.closest("tr").classList.toggle("open");
  scroller.onscroll = () => scroller.scrollHeight - scroller.scrollTop < 2 * scroller.clientHeight && extend();
  extend();
  return [el("div.heading", head, filter), scroller, count, more];
}

function barColumn(title, tone, rows, value, format, otherwise = () => "") {
  const most = largest(rows, value);
  const cell = (row) =>
    (value(row) ? bar(tone, value(row) / most, format(value(row))) : el("div.bar.dim", otherwise(row)));
  return { title, value, cell, width: 165, falling: true };
}
function placeColumn(rows) {
  const places = new Map(rows.map((row, at) => [row, at + 1]));
  return { title: "#", value: (row) => places.get(row), cell: (row) => el("span.dim", `${places.get(row)}`),
    width: 70 };
}

function tiles() {
  const tile = (label, figure, remark) => el("div.tile", label, el("b", figure), remark);
  const { totals, cost, run, operators } = data;
  return el("div.tiles",
    tile("Parameters", amount(totals.values), `in ${whole(totals.tensors)} tensors`),
    tile("Size", bytes(totals.nbytes), Object.keys(totals.dtypes).join(", ")),
    cost && tile("Operators", whole(operators.length), `of ${new Set(operators.map((op) => op.type)).size} types`),
    cost && tile("Multiply-adds", amount(cost.multiply_adds) + (cost.uncounted ? " +" : ""),
      cost.uncounted ? `${whole(cost.uncounted)} operators not counted` : "for the inputs below"),
    run && tile("Latency", duration(run.ms), `best of ${run.runs}, on ${run.random ? "random" : "given"} inputs`));
}

function summary() {
  const port = (side, used) => (each) => [
    badge(side === "input" ? "cost" : "time", side),
    el("div", el("code", each.name), el("span.dim", ` ${each.dtype ?? ""}${dims(each.shape)}`,
      Object.hasOwn(used, each.name) && dims(used[each.name]) !== dims(each.shape) &&
        `, here ${dims(used[each.name])}`)),
  ];
  const ports = [
    ...data.inputs.flatMap(port("input", data.cost?.input_shapes ?? {})),
    ...data.outputs.flatMap(port("output", data.run?.outputs ?? {})),
  ];
  const labels = { error: "fault", warning: "warning", good: "ok", note: "note" };
  const findings = Object.keys(labels).flatMap((level) =>
    data.findings.filter((each) => each.level === level).map((each) =>
      [badge(level, labels[level]), el("div", each.text)]));
  const parts = [
    findings.length > 0 && [heading("Findings"), el("div.list.findings", findings)],
    ports.length > 0 && [heading("Inputs and outputs"), el("div.list", ports)],
  ];
  return el("div.row", parts.some(Boolean) && el("section", parts), shares());
}

function shares() {
  const [title, tone, value] = data.run
    ? ["Time by operator", "time", (op) => op.ms]
    : ["Multiply-adds by operator", "cost", (op) => op.multiply_adds];
  const byType = new Map(), total = sum(data.operators, value);
  for (const op of data.operators) byType.set(op.type, (byType.get(op.type) || 0) + (value(op) || 0));
  const top = [...byType].filter(([, part]) => part).sort(([, a], [, b]) => b - a);
  if (top.length > 7) top.splice(6, Infinity, [`${top.length - 6} others`, sum(top.slice(6), ([, part]) => part)]);
  const most = largest(top, ([, part]) => part);
  const line = ([type, part]) => [el("code", type), bar(tone, part / most, `${((100 * part) / total).toFixed(1)}%`)];
  return total > 0 && el("section", heading(title), el("div.list.shares", top.map(line)));
}

/** Errors on a logarithmic axis. Equal points lie on its floor, and those with no finite error on its ceiling. */
function plot(points, tolerance, start, end) {
  const width = 1160, height = 230, left = 56, right = width - 14, top = 22, bottom = height - 26;
  const isWild = (point) => point.error == null || /NaN/.test(point.difference);
  const powers = [tolerance, ...points.map((point) => point.error)].filter(Boolean).map(Math.log10);
  const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), -3) + 0.2);
  const low = Math.max(Math.floor(powers.reduce((a, b) => Math.min(a, b), high - 3)) - 1, high - 14);
  const x = (at) => left + 10 + ((right - left - 20) * (at + 0.5)) / points.length;
  const level = (power) => bottom - ((bottom - top) * Math.max(power - low, 0)) / (high - low);
  const y = (point) => (isWild(point) ? top : level(Math.log10(point.error)));
  const spots = points.map((point, at) => `${x(at).toFixed(1)} ${y(point).toFixed(1)}`);
  const dots = (tone, different) => svg("path", {
    class: tone, "stroke-width": points.length > 600 ? 2.5 : 5,
    d: spots.filter((_, at) => Boolean(points[at].difference) === different).map((spot) => `M${spot}h0`).join(""),
  });
  const label = (text, x, y, anchor, tone = "") => svg("text", { x, y, "text-anchor": anchor, class: tone }, text);
  const grid = [];
  for (let power = low; power <= high; power++) {
    if (power > low && high - low > 8 && (power - low) % 2) continue;
    grid.push(svg("path", { d: `M${left} ${level(power)}H${right}` }));
    grid.push(label(power === low ? "0" : power ? `1e${power}` : "1", left - 8, level(power) + 4, "end"));
  }
  const first = tolerance == null ? -1 : points.findIndex((point) => point.difference);
  const onLeft = first < points.length / 2;
  const cursor = svg("circle", { r: 6, class: "note", fill: "none", stroke: "currentColor", visibility: "hidden" });
  const picture =
    svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Errors in order" },
    grid, label(start, left, height - 6, "start"), label(end, right, height - 6, "end"),
    tolerance > 0 && svg("path", { class: "warning dashed", d: `M${left} ${level(Math.log10(tolerance))}H${right}` }),
    svg("path", { class: "note trail", d: `M${spots.join("L")}` }), dots("cost", false), dots("error", true),
    tolerance > 0 && label("tolerance", left + 4, level(Math.log10(tolerance)) - 6, "start", "warning"),
    first >= 0 && [
      svg("path", { class: "error dashed", d: `M${x(first)} 4V${bottom}` }),
      label(`first: ${points[first].name.slice(0, 70)}`, x(first) + (onLeft ? 7 : -7), 14, onLeft ? "start" : "end",
        "error"),
    ], cursor);
  const readout = el("p.readout", "Point at the plot to read it.");
  picture.onpointermove = (event) => {
    const box = picture.getBoundingClientRect();
    const share = (((event.clientX - box.left) * width) / box.width - left - 10) / (right - left - 20);
    const at = Math.min(Math.max(Math.floor(share * points.length), 0), points.length - 1), point = points[at];
    fill(cursor, { cx: x(at), cy: y(point), visibility: "visible" }, []);
    readout.replaceChildren(el("code", point.name),
      ` ${point.operator ?? ""} ${number(point.error)}: ${point.difference || "equal"}`);
  };
  return [picture, readout];
}

function comparison() {
  const rows = data.variables, tensors = data.tensors.filter((tensor) => "difference" in tensor);
  if (!rows?.length) {
    const about = `Against ${data.other}. Each tensor's largest difference, over its largest magnitude.`;
    return tensors.length > 0 &&
      el("section", heading("Difference along the weights", about), plot(tensors, null, "first", "last"));
  }
  const about = `Against ${data.other}, on the same inputs. Each variable's largest error, over its largest magnitude.`;
  const columns = [
    placeColumn(rows),
    {
      title: "Variable", value: (row) => row.name,
      cell: (row) => [el("code", row.name), row.counterpart !== row.name && el("small", `against ${row.counterpart}`)],
    },
    { title: "Operator", value: (row) => row.operator, width: 170 },
    { title: "Shape", value: (row) => product(row.shape), cell: (row) => dims(row.shape), width: 160 },
    {
      title: "Error", value: (row) => row.max_abs_error,
      cell: (row) => number(row.max_abs_error), width: 90, right: true,
    },
    { title: "Of its scale", value: (row) => row.error, cell: (row) => number(row.error), width: 110, right: true },
    {
      title: "Verdict", value: (row) => row.difference ?? "",
      cell: (row) => badge(row.difference ? "error" : "good", row.difference ?? "equal"), width: 270,
    },
  ];
  const words = (row) => `${row.name} ${row.counterpart} ${row.operator} ${row.difference ?? "equal"}`;
  return el("section", heading("Error along the graph", about), plot(rows, data.tolerance, "inputs", "outputs"),
    el("details", el("summary", `All ${whole(rows.length)} variables`), table(el("div"), rows, columns, words)));
}

function operators() {
  const rows = data.operators;
  const columns = [
    placeColumn(rows),
    {
      title: "Operator", value: (op) => op.type,
      cell: (op) => [el("span.dim", "│ ".repeat(op.depth)), op.type], width: 160,
    },
    {
      title: "Result", value: (op) => op.name,
      cell: (op) => [el("code", op.name), el("span.dim", ` ${op.result}`), el("small", op.detail)],
    },
    barColumn("Parameters", "size", rows, (op) => op.parameters, amount),
    barColumn("Multiply-adds", "cost", rows, (op) => op.multiply_adds, amount, (op) =>
      (op.multiply_adds == null ? "?" : "")),
    data.run && barColumn("Time", "time", rows, (op) => op.ms, duration, (op) =>
      (op.depth ? "" : op.ms == null ? "folded" : "0 µs")),
  ].filter(Boolean);
  const about = "Click a title to sort." +
    (data.run ? " A folded operator is part of another, or is worked out beforehand." : "");
  const words = (op) => `${op.type} ${op.name} ${op.result} ${op.detail}`;
  return rows.length > 0 && el("section.operators", table(heading("Operators", about), rows, columns, words));
}

function histogram(tensor) {
  const edge = (at) => tensor.min * (1 - at / tensor.bins.length) + tensor.max * (at / tensor.bins.length);
  const isPast = (at) => tensor.overflow > 0 && Math.max(-edge(at), edge(at + 1)) > FLOAT16_MAX;
  const bins = (tone, past) => svg("path", {
    class: tone, d: tensor.bins.map((height, at) =>
      (height && isPast(at) === past ? `M${4 * at} 31v-${height + 1}h3.3V31z` : "")).join(""),
  });
  return svg("svg", { width: 192, height: 31, role: "img", "aria-label": "Histogram" }, bins("size", false),
    bins("warning", true));
}

function weights() {
  const severity = (tensor) => 1e9 * (tensor.nan + tensor.inf) + tensor.overflow;
  const rows = [...data.tensors].sort((a, b) => severity(b) - severity(a) || b.nbytes - a.nbytes);
  const marks = (tensor) => [
    ["error", tensor.nan, "NaN"], ["error", tensor.inf, "infinite"], ["warning", tensor.overflow, "overflow float16"],
  ].filter(([, count]) => count);
  const about = (tensor) =>
    [`${tensor.dtype}${dims(tensor.shape)}`, tensor.structured_name, tensor.shard].filter(Boolean).join(", ");
  const zeros = (tensor) => tensor.zeros / (product(tensor.shape) || 1);
  const columns = [
    placeColumn(data.tensors),
    {
      title: "Tensor", value: (tensor) => tensor.name,
      cell: (tensor) => [el("code", tensor.name), el("small", about(tensor))],
    },
    {
      title: "Marks", value: severity, width: 190, right: true,
      cell: (tensor) => marks(tensor).map(([tone, count, what]) => el("div", badge(tone, `${whole(count)} ${what}`))),
    },
    { title: "Least", value: (tensor) => tensor.min, cell: (tensor) => number(tensor.min), width: 90, right: true },
    { title: "Values", value: (tensor) => tensor.min - tensor.max, cell: histogram, width: 210 },
    { title: "Greatest", value: (tensor) => tensor.max, cell: (tensor) => number(tensor.max), width: 92, right: true },
    {
      title: "Zeros", value: zeros,
      cell: (tensor) => (tensor.zeros ? `${+(100 * zeros(tensor)).toFixed(1)}%` : ""), width: 76, right: true,
    },
    rows.some((tensor) => "difference" in tensor) && {
      title: "Difference", value: (tensor) => (tensor.difference && !tensor.error ? Infinity : tensor.error),
      width: 110, right: true,
      cell: (tensor) =>
        (tensor.error ? number(tensor.error) : el("span.dim", (tensor.difference ?? "absent") || "equal")),
    },
    {
      title: "Size", value: (tensor) => tensor.nbytes,
      cell: (tensor) => bytes(tensor.nbytes), width: 100, right: true,
    },
  ].filter(Boolean);
  const words = (tensor) => `${tensor.name} ${about(tensor)} ${marks(tensor).map(([, , what]) => what)}`;
  const head = heading("Weights",
    "Marked ones first, then the largest. Bars grow with the square root of the count, so outliers show.");
  return rows.length > 0 && el("section.weights", table(head, rows, columns, words));
}

const title =
  data.source.split(/[\\/]/).filter(Boolean).slice(/\.\w+$/.test(data.source) ? -2 : -1).join("/") || data.source;
document.title = `${title}: paddleio report`;
fill(document.querySelector("main"), {}, [
  el("header", el("h1", title), el("p", data.format, data.writer && `, written by ${data.writer}`)),
  tiles(), summary(), comparison(), operators(), weights(),
]);
