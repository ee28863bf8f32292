import { h } from "./elements.js";
import { clock } from "./formats.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [500, 150, 54, 8, 20];
const PLOT = HEIGHT - TOP - BOTTOM;

/** The least of `steps`, or else of their multiples by ten, that two of will hold the value. */
function ceiling(value, steps) {
  for (let scale = 1; ; scale *= 10) {
    const step = steps.find((candidate) => 2 * candidate * scale >= value);
    if (step) return 2 * step * scale;
  }
}

/** Each series is {field, label, tone}. Those with `bar` are stacked, and the rest are lines that skip nulls. */
export function chart(periods, series, { format, steps = [1, 2, 5], idle }) {
  const bars = series.filter((one) => one.bar);
  const lines = series.filter((one) => !one.bar);
  const stack = (period, parts) => parts.reduce((sum, { field }) => sum + period[field], 0);
  const most = Math.max(...periods.flatMap((period) => [stack(period, bars), ...lines.map(({ field }) => period[field] ?? 0)]));
  const top = ceiling(most, steps);
  const width = (WIDTH - LEFT) / periods.length;
  const x = (index) => LEFT + index * width;
  const y = (value) => TOP + PLOT * (1 - value / top);

  const grid = [0, top / 2, top].map((value) => [
    h("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    (most > 0 || value === 0) && h("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const times = [0.1, 0.3, 0.5, 0.7, 0.9].map((share) => Math.floor(share * periods.length)).map((index) =>
    h("text", { x: x(index), y: HEIGHT - 3, "text-anchor": "middle" }, clock(periods[index].at, false)));
  const barPaths = bars.map(({ field, tone }, level) => h(`path.bar.${tone}`, {
    d: periods.map((period, index) => period[field]
      ? `M${x(index)} ${y(stack(period, bars.slice(0, level)))}v${-PLOT * period[field] / top}h${0.8 * width}v${PLOT * period[field] / top}z`
      : "").join(""),
  }));
  const linePaths = lines.map(({ field, tone }) => {
    const points = periods.flatMap((period, index) => (period[field] == null ? [] : [`${x(index + 0.4)} ${y(period[field])}`]));
    return most > 0 && points.length > 0 && h(`path.line.${tone}`, { d: `M${points[0]}L${points.join("L")}` });
  });
  const tips = periods.map((period, index) => h("rect", { x: x(index), y: TOP, width, height: PLOT },
    h("title", [clock(period.at), ...series.map(({ field, label }) => `${label}: ${format(period[field])}`)].join("\n"))));

  return h("div.chart",
    h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": series.map(({ label }) => label).join(", ") },
      h("g", grid), h("g", times), h("g", barPaths, linePaths), h("g", tips),
      most === 0 && h("text", { x: (WIDTH + LEFT) / 2, y: TOP + PLOT / 4 + 4, "text-anchor": "middle" }, idle)),
    h("div.legend", series.map(({ label, tone }) => h("span", h(`span.dot.${tone}`), label))));
}
