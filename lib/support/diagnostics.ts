// What is published on `node:diagnostics_channel`. It has ids and times, and never a text.

import { type Channel, channel } from "node:diagnostics_channel";

export type RunEnding = "completed" | "cancelled" | "failed" | "parked" | "handed_off";

interface Messages {
  run: { event: "start" } | { event: "end"; outcome: RunEnding; durationMs: number };
  wait: { event: "start" } | { event: "end"; isGranted: boolean; durationMs: number };
  recovery: { calls: { entryId: string; callId: string; action: string }[]; durationMs: number };
  retry:
    | { event: "start"; attempt: number }
    | { event: "end"; attempt: number; state: string | undefined; durationMs: number };
}

const channels: Record<keyof Messages, Channel> = {
  run: channel("pi-session-sqlite:run"),
  wait: channel("pi-session-sqlite:wait"),
  recovery: channel("pi-session-sqlite:recovery"),
  retry: channel("pi-session-sqlite:retry"),
};

export function publish<Name extends keyof Messages>(
  name: Name,
  sessionId: string,
  runId: string,
  message: Messages[Name],
): void {
  if (channels[name].hasSubscribers)
    channels[name].publish({ sessionId, runId, time: Date.now(), ...message });
}
