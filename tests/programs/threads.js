// Keeps the main thread and a worker busy, then asks for the CPUs and starts a child.
const { Worker, isMainThread } = require("worker_threads");

if (isMainThread) new Worker(__filename);
for (const end = Date.now() + 1000; Date.now() < end; );
if (isMainThread) {
  console.log(String(require("child_process").execSync("nproc")));
  console.log(require("os").availableParallelism?.());
}
