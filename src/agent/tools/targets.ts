/** The kinds of notes. */
export const NOTE_TARGETS = ['memory', 'user', 'repo'] as const;
