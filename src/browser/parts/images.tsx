/** Images for a message: chosen or pasted. The server keeps each, and the message gets its marker. */

import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { count, MB } from '../../base/text.js';
import { call } from '../state/connection.js';
import { useStored } from '../state/use-stored.js';

const MOST_BYTES = 5 * MB;

const base64Of = (file: File): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(String(reader.result).replace(/^[^,]*,/, '')),
      onerror: () => reject(new Error(`${file.name} cannot be read.`)),
    });
    reader.readAsDataURL(file);
  });

export interface Images {
  markers: string[];
  isBusy: boolean;
  problem?: string;
  add(files: Iterable<File>): void;
  clear(): void;
  onPaste(event: ClipboardEvent): void;
}

/** They are kept under `id`, as a draft is. */
export function useImages(id: string): Images {
  const [[markers, setMarkers], [problem, setProblem], [busy, setBusy]] = [
    useStored<string[]>(`images:${id}`, []),
    useState<string>(),
    useState(0),
  ];
  const attach = async (file: File): Promise<void> => {
    if (file.size > MOST_BYTES) throw new Error(`${file.name} is over the limit of ${MOST_BYTES / MB} MB.`);
    const marker = await call('attachImage', { name: file.name || 'the image', base64: await base64Of(file) });
    setMarkers((all) => [...new Set([...all, marker])]);
  };
  const add = (files: Iterable<File>): void => {
    setProblem(undefined);
    for (const file of files) {
      setBusy((now) => now + 1);
      attach(file)
        .catch(({ message }: Error) => setProblem(message))
        .finally(() => setBusy((now) => now - 1));
    }
  };
  return {
    markers,
    problem,
    add,
    isBusy: busy > 0,
    clear: () => setMarkers([]),
    onPaste: ({ clipboardData }) => add(clipboardData?.files ?? []),
  };
}

export function ImageButtons({ images: { markers, add, clear } }: { images: Images }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const onChange = ({ currentTarget }: { currentTarget: HTMLInputElement }): void => {
    add([...(currentTarget.files ?? [])]);
    currentTarget.value = '';
  };
  return (
    <>
      <input
        ref={input}
        type="file"
        accept="image/png,image/jpeg,image/gif,image/webp"
        multiple
        hidden
        onChange={onChange}
      />
      {markers.length > 0 && (
        <button type="button" class="quiet" onClick={clear}>
          Drop {count(markers.length, 'image')}
        </button>
      )}
      <button type="button" class="quiet" title="Or paste one" onClick={() => input.current?.click()}>
        Add an image
      </button>
    </>
  );
}
