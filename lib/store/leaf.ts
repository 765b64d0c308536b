import { performance } from "node:perf_hooks";
import { type Call, sessionCall } from "../native/calls.js";
import type { AppendOutcome, Landing, Settings, Status, Taken } from "../native/generated.js";
import { yieldIfDue } from "../native/pacing.js";
import type { SessionChannel } from "../native/session-channel.js";
import { hasJustAppended, hasJustAsked, noteAnswer } from "./last-answer.js";
import { PathCache } from "./path-cache.js";
import type { ContextMessage, EntryBase } from "./types.js";

/** A session at one moment. */
export interface Attached {
  status: Status;
  leafId: string | null;
  context: ContextMessage[];
  edition: number;
}

/** A handle's leaf, and what is remembered about it to spare calls. Every call that can move it goes through here. */
export class Leaf {
  readonly #channel: SessionChannel;
  readonly #onBranched: () => void;
  readonly #paths = { livePath: new PathCache(), pathToRoot: new PathCache() };
  /** Undefined until the addon has confirmed that the leaf exists. */
  #id: string | null | undefined;
  #unusedId: string | undefined;
  /** The settings at the leaf, as JSON, so that each caller gets a copy. */
  #settings: string | undefined;
  /** How many queued calls may move the leaf. */
  #pendingMoves = 0;
  #gains = 0;
  #edition: number;

  constructor(
    channel: SessionChannel,
    id: string | null | undefined,
    edition: number,
    onBranched: () => void,
  ) {
    this.#channel = channel;
    this.#id = id;
    this.#edition = edition;
    this.#onBranched = onBranched;
  }

  /** The id that the next call will find, if that is known without waiting. */
  get knownId(): string | null | undefined {
    return this.#pendingMoves === 0 ? this.#id : undefined;
  }

  /** Rises whenever the leaf passes messages that others have added, or a redaction is noticed. */
  get gains(): number {
    return this.#gains;
  }

  /** Another number after each redaction that has been noticed. Entries that were read earlier may have the old text. */
  get edition(): number {
    return this.#edition;
  }

  id(): Promise<string | null> {
    const known = this.#channel.isIdle ? this.#id : undefined;
    return known === undefined ? this.#channel.run(() => this.#confirmedId()) : Promise.resolve(known);
  }

  unusedId(): Promise<string> {
    const id = this.#channel.isIdle ? this.#unusedId : undefined;
    this.#unusedId = undefined;
    return id ? Promise.resolve(id) : this.#channel.callSmall(sessionCall("createEntryId", {}));
  }

  path(kind: "livePath" | "pathToRoot", id: string | null): Promise<EntryBase[]> {
    const isKnown = this.#channel.isIdle && id === this.#id && hasJustAsked(this.#channel);
    const cached = isKnown ? this.#paths[kind].read() : undefined;
    if (cached) return Promise.resolve(cached);
    return this.#channel.run(async () => {
      const cache = id === this.#id ? this.#paths[kind] : undefined;
      if (cache?.isFilled && !hasJustAsked(this.#channel)) await this.#askForEdition();
      let path = cache?.read();
      if (!path) {
        path = id === null ? [] : await this.#channel.readPath(id, kind === "livePath");
        cache?.reset(path.slice());
      }
      return path;
    });
  }

  /** At an entry, by default the leaf. */
  settings(entryId?: string | null): Promise<Settings> {
    if (entryId === undefined && this.#channel.isIdle && this.#settings)
      return Promise.resolve(JSON.parse(this.#settings));
    return this.#channel.run(async () => {
      const id = entryId === undefined ? await this.#confirmedId() : entryId;
      const isLeaf = id === this.#id;
      if (isLeaf && this.#settings) return JSON.parse(this.#settings);
      const settings = await this.#channel.sendSmall(sessionCall("settings", { id }));
      if (isLeaf) this.#settings = JSON.stringify(settings);
      return settings;
    });
  }

  /** Makes a call that appends. It may throw rather than reject. */
  write(call: Call<"session", AppendOutcome>, texts: string[] = []): AppendOutcome | Promise<AppendOutcome> {
    const [askedAt, pause] = [performance.now(), yieldIfDue()];
    const outcome = !pause && this.#channel.isIdle ? this.#channel.writeNow(call, texts) : undefined;
    if (outcome && !(outcome instanceof Promise)) return this.#follow(outcome, texts, askedAt);
    return this.#move(async () => {
      await (pause ?? yieldIfDue());
      return this.#follow(await (outcome ?? this.#channel.sendWrite(call, texts)), texts, askedAt);
    });
  }

  #follow(outcome: AppendOutcome, texts: string[], askedAt: number): AppendOutcome {
    this.#unusedId = outcome.nextId;
    const hasGrown = outcome.added > 0 && outcome.extendsPath;
    this.#see(outcome.edition, askedAt, hasGrown);
    if (hasGrown) {
      this.#id = outcome.leafId;
      if (!outcome.keepsSettings) this.#settings = undefined;
      this.#paths.livePath.extend(texts);
      this.#paths.pathToRoot.extend(texts);
    } else if (outcome.added > 0) {
      this.#forget();
    }
    if (outcome.branched) this.#onBranched();
    if (outcome.gainsContext) this.#gains++;
    return outcome;
  }

  /** Takes over the newest leaf, and reads the session there. The context is empty unless it is asked for. */
  attach(hasContext: boolean): Promise<Attached> {
    return this.#move(async () => {
      const askedAt = performance.now();
      const [{ status, landing }, ...context] = await this.#channel.sendSmall(
        sessionCall("attach", { hasContext }),
      );
      this.#land(landing, askedAt);
      return {
        status,
        leafId: landing.leafId,
        context: context as ContextMessage[],
        edition: landing.edition,
      };
    });
  }

  take(call: Call<"session", Taken>): Promise<Taken> {
    return this.#move(async () => {
      const askedAt = performance.now();
      const taken = await this.#channel.sendUnsynced(call);
      if (taken.landing) this.#land(taken.landing, askedAt);
      return taken;
    });
  }

  #land({ leafId, hasMoved, nextId, edition }: Landing, askedAt: number): void {
    this.#see(edition, askedAt);
    if (hasMoved) this.#forget();
    [this.#id, this.#unusedId] = [leafId, nextId ?? undefined];
  }

  /** Follows what others have added. The cached path stays if there is nothing. */
  catchUp(): Promise<void> {
    if (this.#channel.isIdle && hasJustAppended(this.#channel)) return Promise.resolve();
    return this.#move(async () => {
      const askedAt = performance.now();
      const { hasMoved, gainsContext, edition } = await this.#channel.sendSmall(sessionCall("catchUp", {}));
      this.#see(edition, askedAt);
      if (hasMoved) this.#forget();
      if (gainsContext) this.#gains++;
    });
  }

  /** Makes a call that takes over another writer's leaf. */
  refresh(call: Call<"session", null>): Promise<void> {
    return this.#move(async () => {
      await this.#channel.sendSmall(call);
      this.#forget();
    });
  }

  async #askForEdition(): Promise<void> {
    const askedAt = performance.now();
    this.#see(await this.#channel.sendSmall(sessionCall("currentEdition", {})), askedAt);
  }

  #see(edition: number, askedAt: number, isAppend = false): void {
    noteAnswer(this.#channel, askedAt, isAppend);
    if (edition === this.#edition) return;
    this.#edition = edition;
    this.#gains++;
    this.#forgetPaths();
  }

  #move<T>(job: () => Promise<T>): Promise<T> {
    const moving = this.#channel.run(job);
    const settle = (): void => void this.#pendingMoves--;
    this.#pendingMoves++;
    // Beside the caller's promise and not before it, which would cost every append another microtask.
    moving.then(settle, settle);
    return moving;
  }

  async #confirmedId(): Promise<string | null> {
    if (this.#id === undefined) this.#id = await this.#channel.sendSmall(sessionCall("leafId", {}));
    return this.#id;
  }

  #forget(): void {
    this.#id = this.#settings = undefined;
    this.#forgetPaths();
  }

  #forgetPaths(): void {
    this.#paths.livePath.reset();
    this.#paths.pathToRoot.reset();
  }
}
