import { readFile } from "node:fs/promises";

/** The authorities that Node trusts, as PEM texts. A slim container image has no others. */
export async function nodeRoots(): Promise<string[]> {
  const { rootCertificates } = await import("node:tls");
  const file = process.env.NODE_EXTRA_CA_CERTS;
  // Node has already warned of a file that it cannot read.
  const extra = file ? await readFile(file, "utf8").catch(() => "") : "";
  return [...rootCertificates, extra];
}
