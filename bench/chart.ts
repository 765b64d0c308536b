import { figure } from "./measure.js";

export interface Series {
  name: string;
  /** Entries and milliseconds. */
  points: [number, number][];
}

const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];

/** Resume time against session length, both on log scales, as SVG. */
export function drawChart(series: Series[]): string {
  const x = (entries: number): string => (70 + (Math.log10(entries) - 2) * 130).toFixed(1);
  const y = (ms: number): string => (330 - (Math.log10(ms) + 1) * 56).toFixed(1);
  const label = (
    left: string | number,
    top: string | number,
    anchor: string,
    text: string,
    colour = "#333",
  ): string => `<text x="${left}" y="${top}" text-anchor="${anchor}" fill="${colour}">${text}</text>`;
  const grid = [0.1, 1, 10, 100, 1000, 10_000].map(
    (ms) => `<path d="M70 ${y(ms)}H590" stroke="#ddd"/>${label(62, Number(y(ms)) + 4, "end", figure(ms))}`,
  );
  const ticks = [1e2, 1e3, 1e4, 1e5, 1e6].map((entries) => label(x(entries), 350, "middle", figure(entries)));
  const lines = series.flatMap(({ name, points }, index) => [
    `<polyline points="${points.map(([entries, ms]) => `${x(entries)},${y(ms)}`).join(" ")}" fill="none" stroke="${COLOURS[index]}" stroke-width="2"/>`,
    ...points.map(
      ([entries, ms]) => `<circle cx="${x(entries)}" cy="${y(ms)}" r="3" fill="${COLOURS[index]}"/>`,
    ),
    label(84, 68 + index * 17, "start", `● ${name}`, COLOURS[index]),
  ]);
  return [
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 385" font-family="sans-serif" font-size="13">',
    '<rect width="640" height="385" fill="#fff"/>',
    label(330, 26, "middle", "Milliseconds to open a session in a new repo and build its context"),
    ...grid,
    ...ticks,
    label(330, 374, "middle", "entries in the session"),
    ...lines,
    "</svg>\n",
  ].join("\n");
}
