// Finds the project's fcgen and starts `fcgen lsp`. All else is the server's work.

const { execFile } = require("node:child_process");
const { existsSync } = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

const IN_ENVIRONMENT = process.platform === "win32" ? "Scripts/fcgen.exe" : "bin/fcgen";
const INSTALL = 'In a clone of fcgen, run pip install ".[lsp]"; or set fcgen.path.';

let client;

async function pythonEnvironment() {
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const active = python?.environments.getActiveEnvironmentPath();
  const resolved = active && (await python.environments.resolveEnvironment(active));
  return resolved?.executable.sysPrefix;
}

async function findProgram() {
  const folders = (vscode.workspace.workspaceFolders ?? []).map((each) => each.uri.fsPath);
  const chosen = vscode.workspace.getConfiguration("fcgen").get("path");
  if (chosen) return path.resolve(folders[0] ?? "", chosen);
  const environments = folders.flatMap((each) => [`${each}/.venv`, `${each}/venv`]);
  environments.push(await pythonEnvironment());
  const programs = environments.filter(Boolean).map((each) => path.join(each, IN_ENVIRONMENT));
  return programs.find(existsSync) ?? "fcgen";
}

// With nothing to read, a server that works ends at once, and one that cannot says why.
function complaintOf(program) {
  return new Promise((resolve) => {
    const child = execFile(program, ["lsp"], (error, _, stderr) => {
      if (error?.code === "ENOENT") resolve(`Cannot find ${program}. ${INSTALL}`);
      else resolve(error && `Cannot start ${program} lsp: ${stderr.trim() || error.message}`);
    });
    child.stdin?.end();
  });
}

async function restart() {
  await deactivate();
  const command = await findProgram();
  const complaint = await complaintOf(command);
  if (complaint) return complaint;
  const documentSelector = ["yaml", "json"].map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("fcgen", "fcgen", { command, args: ["lsp"] }, { documentSelector });
  await client.start();
}

async function usesFcgen() {
  const found = await vscode.workspace.findFiles("**/fcgen.schema.json", undefined, 1);
  const projects = await vscode.workspace.findFiles("pyproject.toml");
  const settings = await Promise.all(projects.map((each) => vscode.workspace.fs.readFile(each)));
  return found.length > 0 || settings.some((each) => Buffer.from(each).includes("fcgen"));
}

async function activate(context) {
  const restartAloud = async () => {
    const complaint = await restart();
    if (complaint) vscode.window.showErrorMessage(complaint);
  };
  context.subscriptions.push(
    vscode.commands.registerCommand("fcgen.restart", restartAloud),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("fcgen.path")) restartAloud();
    }),
  );
  // Any YAML file activates this, so in other projects a missing fcgen is no news.
  await ((await usesFcgen()) ? restartAloud() : restart());
}

async function deactivate() {
  const running = client;
  client = undefined;
  if (running?.isRunning()) await running.stop();
}

module.exports = { activate, deactivate };
