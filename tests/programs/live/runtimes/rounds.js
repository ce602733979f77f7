// Workers repeat one computation and hand over their results. Each line of input gets the rounds and the wrong ones.
/* global require, __filename, console, process, setTimeout */
const { Worker, isMainThread, parentPort } = require("worker_threads");

function round() {
  const words = Array.from({ length: 2000 }, (_, i) => String((i * 7919) % 2003));
  return JSON.parse(JSON.stringify(words.sort())).reduce((sum, word) => (sum * 31 + Number(word)) % 1000003, 0);
}

if (isMainThread) {
  const expected = round();
  let rounds = 0;
  let wrong = 0;
  for (let i = 0; i < 2; i++) {
    const worker = new Worker(__filename);
    worker.on("message", (result) => {
      wrong += result === expected ? 0 : 1;
      if (++rounds === 2) console.log("ready");
      setTimeout(() => worker.postMessage("again"), 3);
    });
    worker.postMessage("again");
  }
  process.stdin.on("data", () => console.log(`${rounds} ${wrong}`));
  process.stdin.on("end", () => process.exit(0));
} else {
  parentPort.on("message", () => parentPort.postMessage(round()));
}
