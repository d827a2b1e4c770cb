export type Environment = Record<string, string | undefined>;

/** Variables that aim git at one repository. A git hook, for one, hands them to everything that it runs. */
const REPOSITORY_VARIABLES = new Set([
  'GIT_DIR',
  'GIT_COMMON_DIR',
  'GIT_WORK_TREE',
  'GIT_IMPLICIT_WORK_TREE',
  'GIT_INDEX_FILE',
  'GIT_OBJECT_DIRECTORY',
  'GIT_ALTERNATE_OBJECT_DIRECTORIES',
  'GIT_QUARANTINE_PATH',
  'GIT_NAMESPACE',
  'GIT_PREFIX',
  'GIT_INTERNAL_SUPER_PREFIX',
  'GIT_CONFIG',
  'GIT_GRAFT_FILE',
  'GIT_SHALLOW_FILE',
  'GIT_REPLACE_REF_BASE',
  'GIT_ATTR_SOURCE',
]);

/** Whoever has it can direct every worker, so no child gets it. */
export const PASSWORD_VARIABLE = 'HERMES_QUEUE_PASSWORD';

/** Our environment, for a child that must find its repository from its own folder. SSH and credential settings pass. */
export function childEnvironment(): Environment {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.has(name) && name !== PASSWORD_VARIABLE),
  );
}

/** Of forges and chat platforms. */
const SERVICE_TOKEN =
  /^((GH|GITHUB)(_ENTERPRISE)?|GITEA|(TELEGRAM|SLACK|DISCORD)_BOT|SLACK_APP)_TOKEN$|^WEBHOOK_SECRET$/;

/** For another maker's agent, which needs the rest of the user's keys. */
export const withoutServiceTokens = (env: Environment, passthrough: readonly string[] = []): Environment =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !SERVICE_TOKEN.test(name) || passthrough.includes(name)));
