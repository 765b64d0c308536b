import { existsSync } from "node:fs";

/** As napi-rs names it, such as `linux-x64-gnu`. */
export function platform(): string {
  const base = `${process.platform}-${process.arch}`;
  if (process.platform === "linux") return `${base}-${usesMusl() ? "musl" : "gnu"}`;
  return process.platform === "win32" ? `${base}-msvc` : base;
}

function usesMusl(): boolean {
  // The report is slow to make, so it only settles the doubt on a system that has musl at all.
  if (!existsSync(`/lib/ld-musl-${process.arch === "arm64" ? "aarch64" : "x86_64"}.so.1`)) return false;
  const report = process.report?.getReport() as { header?: { glibcVersionRuntime?: string } } | undefined;
  return !report?.header?.glibcVersionRuntime;
}
