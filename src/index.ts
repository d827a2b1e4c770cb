/** The library. Whatever is exported here keeps working in every later release. */
export { createAgent } from './agent/agent.js';
export type { AgentEvent } from './agent/events.js';
export type { ModelConfig, ModelOptions } from './agent/model-config.js';
export type { Agent, AgentOptions, TurnResult } from './agent/options.js';
export { type AdoptedTree, type AdoptOptions, adoptTree } from './api/adopt.js';
export {
  type DroppedArchive,
  dropArchive,
  type ExportOptions,
  exportArchive,
  importArchive,
  listArchives,
  type RestoreOptions,
  restoreTree,
  showArchive,
} from './api/archives.js';
export {
  type ExecOptions,
  type ExecReport,
  type ExecResult,
  execInAllLanes,
  execInLane,
  openInEditor,
} from './api/exec.js';
export {
  checkLanes,
  commitLane,
  type FollowUpOptions,
  pickAttempt,
  type SendOptions,
  type SyncOptions,
  sendToLane,
  syncLanes,
  undoTurn,
} from './api/follow-up.js';
export {
  answerLane,
  type ConflictReport,
  findLaneConflicts,
  type LaneListing,
  listLanes,
  stopLane,
} from './api/lanes.js';
export { type LanePlace, locateLane } from './api/places.js';
export {
  type FollowOptions,
  type FollowReport,
  followPullRequests,
  openPullRequests,
  type PullRequestOptions,
} from './api/pull-requests.js';
export {
  type CommandOptions,
  type CommandResult,
  loadModel,
  runCommand,
  runTask,
} from './api/run.js';
export {
  discardTurn,
  getSession,
  type ListSessionsOptions,
  listSessions,
  type SessionDetails,
  searchSessions,
} from './api/sessions.js';
export { type WarmOptions, type WarmReport, warmTrees } from './api/spares.js';
export { listTrees, type PruneOptions, pruneTrees, readTreeLog, sweepTrees } from './api/sweep.js';
export {
  createTree,
  getTree,
  lockTree,
  type RemoveTreeOptions,
  removeTree,
  type TreeInfo,
  unlockTree,
} from './api/trees.js';
export type { ArchiveInfo } from './archive/catalog.js';
export type { RestoreResult } from './archive/restore.js';
export type { ArchiveDetails } from './archive/show.js';
export type { Transfer } from './archive/transfer.js';
export { type ErrorCode, HermesError } from './base/errors.js';
export type { LaneDefaults, LaneDefinition } from './batch/plan.js';
export type { LaneReport, RunReport } from './batch/report.js';
export type { Undone } from './checkpoint/turns.js';
export type { Committed } from './follow-up/actions.js';
export { type LandOptions, type LandReport, landLanes } from './land/land.js';
export type { Synced, SyncReport } from './land/sync.js';
export type { Landing } from './lane/landing.js';
export type { Question } from './lane/record.js';
export type { LaneInfo, PullRequestInfo } from './lane/status.js';
export type { Published } from './pull-requests/publish.js';
export type { FollowEvent } from './pull-requests/round.js';
export type { RunLanesOptions } from './run/options.js';
export { runLanes } from './run/run-lanes.js';
export type { SessionInfo } from './session/listing.js';
export type { SearchHit } from './session/search.js';
export type { Listing, TreeListing } from './sweep/list.js';
export type { PruneReport } from './sweep/prune.js';
export type { RemovedTree } from './sweep/remove-by-name.js';
export type { TaskOptions, TaskResult } from './task/task.js';
export type { TreeRequest } from './worktree/create.js';
export type { LogEntry } from './worktree/log.js';
export type { Notice, WorkspaceOptions } from './worktree/workspace.js';
