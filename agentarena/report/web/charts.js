// Small charts that stand in a table's cell, beside the figures that they show.

const along = (fraction) => `${100 * clamp(fraction, 0, 1)}%`;

function strip(...marks) {
  const grid = [0, 0.25, 0.5, 0.75, 1].map((at) =>
    svg("line.grid", { x1: along(at), x2: along(at), y1: 0, y2: "100%" }),
  );
  return svg("svg.strip", { "aria-hidden": "true" }, grid, marks);
}

const span = (kind, from, to) =>
  svg(`line.${kind}`, { x1: along(from), x2: along(to), y1: "50%", y2: "50%" });
const dot = (kind, at) => svg(`circle.${kind}`, { cx: along(at), cy: "50%", r: 4 });

/** A value and its interval, on a scale from `from` to `to`. */
function intervalStrip(value, [low, high], [from, to] = [0, 1]) {
  if (!isShown(value)) return strip();
  const scaled = (number) => (number - from) / (to - from);
  const whisker = low !== null && span("whisker", scaled(low), scaled(high));
  return strip(whisker, dot("solid", scaled(value)));
}

/** Two rates: `low` as a diamond, and `high` as a ring. */
function gapStrip(low, high) {
  const diamond = svg("path.diamond", { d: "M0-5l5 5-5 5-5-5z" });
  const placed = svg("svg", { x: along(low), y: "50%", overflow: "visible" }, diamond);
  return strip(span("gap", low, high), dot("ring", high), placed);
}

function axisHeader(from = "0", middle = "50", to = "100%") {
  const ticks = [from, middle, to].map((tick) => html("span", tick));
  return html("td.chart", html("div.axis", { "aria-hidden": "true" }, ticks));
}

function bar(fraction) {
  return html("span.bar", { "--filled": along(fraction), "aria-hidden": "true" });
}

/** A figure, with its interval in smaller type. */
function withInterval(value, interval, format = percent) {
  return [html("b", format(value)), " ", html("span.interval", intervalText(interval, format))];
}
