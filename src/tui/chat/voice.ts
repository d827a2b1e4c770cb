/** A terminal's microphone and speaker. */
import type { Home } from '../../config/home.js';
import type { Settings } from '../../config/settings.js';
import { synthesize, transcribe } from '../../voice/endpoint.js';
import { play, record } from '../../voice/programs.js';

export class Voice {
  listens = false;
  speaks = false;
  /** For the line above the composer. */
  activity: string | undefined;
  #recording: AbortController | undefined;
  #speaking: AbortController | undefined;
  readonly #profile: () => { home: Home; settings: Settings };
  readonly #leaving: AbortSignal;
  readonly #onChange: () => void;

  constructor(profile: () => { home: Home; settings: Settings }, leaving: AbortSignal, onChange: () => void) {
    [this.#profile, this.#leaving, this.#onChange] = [profile, leaving, onChange];
  }

  #show(activity: string | undefined): void {
    this.activity = activity;
    this.#onChange();
  }

  /** The first call starts to record, and gives the text once a second call has ended that. */
  async toggleRecording(): Promise<string | undefined> {
    if (this.#recording) return void this.#recording.abort();
    const [profile, ended] = [this.#profile(), new AbortController()];
    this.#recording = ended;
    this.#speaking?.abort();
    this.#show(`Recording. ${profile.settings.voice.recordKey} ends it`);
    try {
      const audio = await record(profile.settings.voice, AbortSignal.any([ended.signal, this.#leaving]));
      if (ended.signal.reason === 'dropped' || this.#leaving.aborted) return undefined;
      this.#show('Transcribing');
      return await transcribe(audio, 'speech.wav', { ...profile, signal: this.#leaving });
    } finally {
      this.#recording = undefined;
      this.#show(undefined);
    }
  }

  /** A newer answer takes the place of one that is still being spoken. */
  async say(answer: string): Promise<void> {
    this.#speaking?.abort();
    const [profile, own] = [this.#profile(), new AbortController()];
    const signal = AbortSignal.any([own.signal, this.#leaving]);
    this.#speaking = own;
    try {
      await play(profile.settings.voice, await synthesize(answer, { ...profile, signal }), signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      if (this.#speaking === own) this.#speaking = undefined;
    }
  }

  /** Drops a recording, and falls silent. False if there was neither. */
  stop(): boolean {
    const running = [this.#recording, this.#speaking].filter((one) => one && !one.signal.aborted);
    for (const one of running) one?.abort('dropped');
    return running.length > 0;
  }
}
