/** The settings of the web tools, the display and voice. */
import type { parseConfig } from './schema.js';

type Config = ReturnType<typeof parseConfig>['values'];

export const SEARCH_BACKENDS = ['searxng', 'brave', 'tavily'];

export interface WebSettings {
  /** In lower case. It may be one that does not exist. */
  backend?: string;
  searchUrl?: string;
  allow: string[];
  browserPath?: string;
  browserSandbox: boolean;
}

export const webSettingsOf = ({ web, browser }: Config): WebSettings => ({
  ...{ backend: web?.backend?.toLowerCase(), searchUrl: web?.search_url, allow: web?.allow ?? [] },
  ...{ browserPath: browser?.path, browserSandbox: browser?.sandbox ?? true },
});

export interface DisplaySettings {
  isClassic: boolean;
  isCompact: boolean;
  skin?: string;
  toolProgress?: string;
  /** Characters. 0: no limit. */
  toolPreviewLength: number;
  showsReasoning: boolean;
  ringsBell: boolean;
  hasMultilineShortcuts: boolean;
  statusFields?: string[];
}

export const displaySettingsOf = ({ display }: Config): DisplaySettings => ({
  isClassic: display?.cli_layout?.toLowerCase() === 'classic',
  isCompact: display?.compact ?? false,
  skin: display?.skin?.toLowerCase(),
  toolProgress: display?.tool_progress?.toLowerCase().replace(/^false$/, 'off'),
  toolPreviewLength: Math.floor(display?.tool_preview_length ?? 0),
  showsReasoning: display?.show_reasoning ?? true,
  ringsBell: display?.bell_on_complete ?? false,
  hasMultilineShortcuts: display?.cli_multiline_shortcuts ?? true,
  statusFields: display?.status_bar?.fields?.map((field) => field.toLowerCase()),
});

export interface VoiceSettings {
  baseUrl?: string;
  keyVariable?: string;
  listeningModel: string;
  speakingModel: string;
  speaker: string;
  recordKey: string;
  recordCommand?: string;
  playCommand?: string;
}

export const voiceSettingsOf = ({ voice }: Config): VoiceSettings => ({
  ...{ baseUrl: voice?.base_url, keyVariable: voice?.key_variable },
  ...{ listeningModel: voice?.stt_model ?? 'whisper-1', speakingModel: voice?.tts_model ?? 'gpt-4o-mini-tts' },
  ...{ speaker: voice?.tts_voice ?? 'alloy', recordKey: voice?.record_key?.toLowerCase() ?? 'ctrl+b' },
  ...{ recordCommand: voice?.record_command, playCommand: voice?.play_command },
});
