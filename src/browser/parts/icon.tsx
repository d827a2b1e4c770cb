import type { VNode } from 'preact';

const PATHS = {
  light:
    'M8 5.2a2.8 2.8 0 1 0 0 5.6a2.8 2.8 0 0 0 0-5.6M8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1.1 1.1M11.9 11.9L13 13M13 3l-1.1 1.1M4.1 11.9L3 13',
  dark: 'M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z',
  keys: 'M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1M5 9.5h6',
  passed: 'M3 8.5l3.2 3.2L13 4.8',
  failed: 'M4 4l8 8M12 4l-8 8',
  out: 'M6.5 3.5h-3v9h9v-3M9.5 2.5h4v4M13.5 2.5L8 8',
  fold: 'M6 4l4 4l-4 4',
};

export function Icon({ name }: { name: keyof typeof PATHS }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
