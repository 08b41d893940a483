import { spawnSync } from 'node:child_process';
import { createProgram } from '../../../cli/program.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { yamlErrors } from './yaml.ts';

const HEREDOC = /<<'?EOF'?.*\n([^]*?)^EOF$/gm;
/** Where a command starts, `keyferry` and its arguments up to the next operator or comment. */
const KEYFERRY_COMMAND = /(?:^|[|;&(]) *(?:\w+=\S* +)*(?:npx |kubectl )?keyferry +(.*?)(?= \d?>|[|;&)#]|$)/gm;

/** Parses a command line as the CLI does, and runs nothing. */
function usageErrors(line) {
  const program = createProgram();
  const quiet = { writeOut() {}, writeErr() {} };
  program.configureOutput(quiet);
  for (const command of program.commands) command.configureOutput(quiet).action(() => {});
  const args = (line.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replaceAll(/^["']|["']$/g, ''));
  try {
    program.parse(args, { from: 'user' });
    return [];
  } catch (error) {
    // Help and the version end in this way too.
    return error.exitCode === 0 ? [] : [`keyferry ${line}: ${error.message}`];
  }
}

export function shellErrors(code) {
  // An unterminated heredoc is only a warning, so this goes by the output and not the exit code.
  const { stderr } = spawnSync('bash', ['-n'], { input: code, encoding: 'utf8' });
  const captured = (pattern) => [...code.replaceAll('\\\n', ' ').matchAll(pattern)].map(([, text]) => text);
  return [
    ...(stderr === '' ? [] : [stderr]),
    ...captured(KEYFERRY_COMMAND).flatMap(usageErrors),
    ...captured(HEREDOC).flatMap(yamlErrors),
    ...captured(/npm run (?:-s )?([\w:-]+)/g)
      .filter((script) => !(script in manifest.scripts))
      .map((script) => `there is no npm script "${script}"`),
  ];
}

/** A transcript: its commands follow a prompt, and the rest is output. */
export function consoleErrors(code) {
  const commands = [...code.replaceAll('\\\n', ' ').matchAll(/^\$ (.*)/gm)].map(([, command]) => command);
  return commands.length > 0 ? shellErrors(commands.join('\n')) : ['a transcript needs a command after "$ "'];
}
