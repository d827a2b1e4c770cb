/** Draws its part of a long diff only while that is near the screen, and otherwise keeps its room. */

import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

const observers = new WeakMap<Element, IntersectionObserver>();
const listeners = new WeakMap<Element, (entry: IntersectionObserverEntry) => void>();

function observe(element: Element, listener: (entry: IntersectionObserverEntry) => void): () => void {
  const root = element.closest('.scroll') as Element;
  const onEntries = (entries: IntersectionObserverEntry[]): void => {
    for (const entry of entries) listeners.get(entry.target)?.(entry);
  };
  const observer = observers.get(root) ?? new IntersectionObserver(onEntries, { root, rootMargin: '1200px 0px' });
  observers.set(root, observer);
  listeners.set(element, listener);
  observer.observe(element);
  return () => observer.unobserve(element);
}

export function WhenNear({ guessedHeight, draw }: { guessedHeight: number; draw(): ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [{ isNear, height }, setState] = useState<{ isNear: boolean; height?: number }>({ isNear: false });
  useLayoutEffect(
    () =>
      observe(box.current as Element, ({ isIntersecting, target, boundingClientRect }) =>
        setState((before) => {
          const isWanted = isIntersecting || target.contains(document.activeElement);
          return isWanted === before.isNear ? before : { isNear: isWanted, height: boundingClientRect.height };
        }),
      ),
    [],
  );
  return (
    <div ref={box} style={{ height: isNear ? undefined : `${height ?? guessedHeight}px` }}>
      {isNear && draw()}
    </div>
  );
}
