// The picker of `/recall` in a terminal: a filter, rows of two lines, and a preview of the chosen one.

import { basename } from "node:path";
import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  type Focusable,
  Input,
  type KeybindingsManager,
  Text,
  type TUI,
  truncateToWidth,
  visibleWidth,
} from "@earendil-works/pi-tui";
import { type Choice, factsOf, headingOf, passageOf } from "./preview.js";
import { label } from "./text.js";

/** pi's own footer, and the picker's rules, filter, facts and keys. */
const OTHER_LINES = 10;
const PREVIEW_LINES = 6;
const LINES_PER_ENTRY = 2;
const MAX_ROWS = 10;

export interface Offer {
  title: string;
  choices: Choice[];
  showsProject: boolean;
  preview(choice: Choice): Promise<string[]>;
}

/** Undefined if the user cancels. */
export function pickInTerminal({ ui }: ExtensionContext, offer: Offer): Promise<Choice | undefined> {
  return ui.custom((tui, theme, keys, done) => new Picker(offer, tui, theme, keys, done));
}

class Picker implements Component, Focusable {
  readonly #filter = new Input({ placeholder: "Type to filter" });
  readonly #previews = new Map<Choice, string[]>();
  #shown: Choice[];
  #at = 0;

  constructor(
    private readonly offer: Offer,
    private readonly tui: TUI,
    private readonly theme: Theme,
    private readonly keys: KeybindingsManager,
    private readonly done: (choice: Choice | undefined) => void,
  ) {
    this.#shown = offer.choices;
  }

  get focused(): boolean {
    return this.#filter.focused;
  }

  set focused(isFocused: boolean) {
    this.#filter.focused = isFocused;
  }

  invalidate(): void {
    this.#filter.invalidate();
  }

  handleInput(data: string): void {
    const [rows, chosen] = [this.#rows(), this.#shown[this.#at]];
    const steps = [
      ["up", -1],
      ["down", 1],
      ["pageUp", -rows],
      ["pageDown", rows],
    ] as const;
    const step = steps.find(([key]) => this.keys.matches(data, `tui.select.${key}`))?.[1];
    if (step) this.#at = Math.max(Math.min(this.#at + step, this.#shown.length - 1), 0);
    else if (this.keys.matches(data, "tui.select.cancel")) this.done(undefined);
    else if (!this.keys.matches(data, "tui.select.confirm")) this.#type(data);
    else if (chosen) this.done(chosen);
    this.tui.requestRender();
  }

  render(width: number): string[] {
    const [{ theme, offer }, rows, chosen] = [this, this.#rows(), this.#shown[this.#at]];
    const first = Math.max(Math.min(this.#at - (rows >> 1), this.#shown.length - rows), 0);
    const list = this.#shown
      .slice(first, first + rows)
      .flatMap((choice) => this.#row(choice, choice === chosen, width));
    const rule = (text: string): string =>
      theme.fg("border", `──${text}${"─".repeat(Math.max(width - visibleWidth(text) - 2, 0))}`);
    return [
      rule(` ${offer.title} (${chosen ? this.#at + 1 : 0}/${this.#shown.length}) `),
      ...this.#filter.render(width),
      ...padded(chosen ? list : [theme.fg("muted", "  No session has these words")], 2 * rows),
      rule(""),
      theme.fg("muted", chosen ? factsOf(chosen) : ""),
      ...padded(chosen ? this.#preview(chosen, width) : [], PREVIEW_LINES),
      rule(" ↑↓ choose · Enter resume · Esc cancel "),
    ].map((line) => truncateToWidth(line, width, "…"));
  }

  #rows(): number {
    const room = (this.tui.terminal.rows - OTHER_LINES - PREVIEW_LINES) >> 1;
    return Math.max(Math.min(room, MAX_ROWS, this.offer.choices.length), 1);
  }

  #row(choice: Choice, isChosen: boolean, width: number): string[] {
    const { theme } = this;
    const project = this.offer.showsProject
      ? `  ${truncateToWidth(label(basename(choice.cwd)), 20, "…")}`
      : "";
    const heading = truncateToWidth(
      `${isChosen ? "→" : " "} ${headingOf(choice, 200)}`,
      width - visibleWidth(project),
      "…",
      true,
    );
    return [
      (isChosen ? theme.fg("accent", heading) : heading) + theme.fg("muted", project),
      theme.fg("dim", `    ${passageOf(choice) || factsOf(choice)}`),
    ];
  }

  /** Keeps the order of the search, which a fuzzy filter would not. */
  #type(data: string): void {
    const before = this.#filter.getValue();
    this.#filter.handleInput(data);
    if (this.#filter.getValue() === before) return;
    const words = this.#filter.getValue().toLowerCase().split(/\s+/);
    this.#shown = this.offer.choices.filter((choice) => {
      const text = [
        headingOf(choice, 500),
        passageOf(choice),
        this.offer.showsProject ? basename(choice.cwd) : "",
      ]
        .join(" ")
        .toLowerCase();
      return words.every((word) => text.includes(word));
    });
    this.#at = 0;
  }

  #preview(choice: Choice, width: number): string[] {
    if (!this.#previews.has(choice)) {
      this.#previews.set(choice, []);
      void this.offer
        .preview(choice)
        .catch((error: Error) => [`It cannot be read: ${label(error.message, 200)}`])
        .then((said) => {
          this.#previews.set(choice, said);
          this.tui.requestRender();
        });
    }
    return (this.#previews.get(choice) ?? []).flatMap((text) => {
      const lines = new Text(text, 0, 0).render(width - 1).map((line) => line.trimEnd());
      return lines.length > LINES_PER_ENTRY
        ? [...lines.slice(0, LINES_PER_ENTRY - 1), `${lines[LINES_PER_ENTRY - 1]}…`]
        : lines;
    });
  }
}

/** The picker keeps its height, so that the screen does not jump. */
function padded(lines: string[], count: number): string[] {
  return Array.from({ length: count }, (_, at) => lines[at] ?? "");
}
