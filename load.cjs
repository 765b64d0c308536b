// Next.js and Vercel choose the files to deploy by following imports. Not all their versions follow a `createRequire` or a
// computed path, but all follow `require.resolve`. Bundlers do not, and so leave the binary alone.

module.exports = () => require(require.resolve("./binding.cjs"));
