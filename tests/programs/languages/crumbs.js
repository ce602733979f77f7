// Sends a worker one number in each message.
/* global require, __filename */
const { Worker, isMainThread, parentPort } = require("worker_threads");

function keepBusy(worker) {
  let left = 40000;
  worker.on("message", () => (--left > 0 ? worker.postMessage(left) : worker.terminate()));
  worker.postMessage(left);
}

if (isMainThread) {
  keepBusy(new Worker(__filename));
} else {
  parentPort.on("message", (number) => parentPort.postMessage(number + 1));
}
