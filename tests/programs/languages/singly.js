// Gives libuv's pool one job at a time.
/* global require */
const derive = require("util").promisify(require("crypto").pbkdf2);

async function deriveAll() {
  for (let user = 0; user < 100; user++) await derive("word", `salt${user}`, 40000, 32, "sha512");
}

deriveAll();
