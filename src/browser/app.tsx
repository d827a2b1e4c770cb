import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import type { RepoView } from '../dashboard/protocol.js';
import { DiskScreen } from './disk/disk-screen.js';
import { KeysDialog, onKey } from './keys.js';
import { LandingScreen } from './landing/landing-screen.js';
import { LaneScreen } from './lane/lane-screen.js';
import { LanesScreen } from './lanes/lanes-screen.js';
import { StartDialog } from './lanes/start-dialog.js';
import { Icon } from './parts/icon.js';
import { Notices } from './parts/notices.js';
import { SessionsScreen } from './sessions/sessions-screen.js';
import { hrefOf, type Route, useRoute } from './state/route.js';
import { keyOf, useStore } from './state/store.js';
import { useMedia } from './state/use-media.js';
import { useStored } from './state/use-stored.js';

const SCREENS = { lanes: 'Lanes', landing: 'Landing', disk: 'Disk', sessions: 'Sessions' };

const LINK_PROBLEMS = {
  lost: 'The connection is lost, so what you see may be old. Trying again…',
  refused: 'The dashboard has been restarted. Open the address that hermes ui printed, and this tab will catch up.',
};

function Screen({
  route: { screen, params },
  repos,
  onStart,
}: {
  route: Route;
  repos: RepoView[];
  onStart(): void;
}): VNode {
  const [repo, name] = [params.get('repo') ?? '', params.get('name') ?? ''];
  if (screen === 'lane')
    return <LaneScreen key={keyOf({ repo, name })} repo={repo} name={name} tab={params.get('tab')} />;
  if (screen === 'landing') return <LandingScreen repos={repos} />;
  if (screen === 'disk') return <DiskScreen repos={repos} archive={params.get('archive')} repo={repo} />;
  if (screen === 'sessions') return <SessionsScreen id={params.get('id')} />;
  return <LanesScreen repos={repos} onStart={onStart} />;
}

function ThemeButton(): VNode {
  const [chosen, choose] = useStored<string | null>('theme', null);
  const system = useMedia('(prefers-color-scheme: dark)') ? 'dark' : 'light';
  const theme = chosen ?? system;
  const other = theme === 'dark' ? 'light' : 'dark';
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return (
    <button
      type="button"
      class="quiet"
      aria-label={`Use the ${other} theme`}
      title={`Use the ${other} theme`}
      onClick={() => choose(other === system ? null : other)}
    >
      <Icon name={other} />
    </button>
  );
}

export function App(): VNode {
  const route = useRoute();
  const [link, epoch, all] = [
    useStore(({ link }) => link),
    useStore(({ epoch }) => epoch),
    useStore(({ repos }) => repos),
  ];
  const waiting = useStore(({ lanes }) => [...lanes.values()].filter(({ group }) => group === 'you').length);
  const [chosen, choose] = useStored('repo', '');
  const [dialog, setDialog] = useState<'start' | 'keys'>();
  const one = all.find(({ root }) => root === chosen);
  const section = route.screen === 'lane' ? 'lanes' : route.screen;
  const place = route.screen === 'lane' ? route.params.get('name') : SCREENS[route.screen as keyof typeof SCREENS];
  useLayoutEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ''}${place ?? 'Lanes'} · Hermes`;
  }, [waiting, place]);
  useEffect(() => {
    document.addEventListener('keydown', onKey);
    return () => document.removeEventListener('keydown', onKey);
  }, []);
  return (
    <>
      <header class="top">
        <a class="brand" href={hrefOf('lanes')} aria-label="Hermes">
          <img src="/icon.svg" alt="" width="22" height="22" />
          <span>Hermes</span>
        </a>
        <nav aria-label="Screens">
          {Object.entries(SCREENS).map(([screen, title], at) => (
            <a
              key={screen}
              href={hrefOf(screen)}
              data-key={at + 1}
              aria-current={screen === section ? 'page' : undefined}
            >
              {title}
              {screen === 'lanes' && waiting > 0 && <span class="count warn">{waiting}</span>}
            </a>
          ))}
        </nav>
        <div class="tools">
          {all.length > 1 && (
            <select
              aria-label="Repository"
              value={one?.root ?? ''}
              onChange={(event) => choose(event.currentTarget.value)}
            >
              <option value="">All repositories</option>
              {all.map(({ root, name }) => (
                <option key={root} value={root}>
                  {all.filter((other) => other.name === name).length > 1 ? root : name}
                </option>
              ))}
            </select>
          )}
          <button
            type="button"
            class="quiet wide-only"
            data-key="?"
            aria-label="Keys"
            title="Keys (?)"
            onClick={() => setDialog('keys')}
          >
            <Icon name="keys" />
          </button>
          <ThemeButton />
          <button
            type="button"
            class="primary"
            data-key="n"
            disabled={all.length === 0}
            onClick={() => setDialog('start')}
          >
            New task
          </button>
        </div>
      </header>
      {(link === 'lost' || link === 'refused') && (
        <p class="banner" role="alert">
          {LINK_PROBLEMS[link]}
        </p>
      )}
      <main>{epoch > 0 && <Screen route={route} repos={one ? [one] : all} onStart={() => setDialog('start')} />}</main>
      <Notices />
      {dialog === 'keys' && <KeysDialog onClose={() => setDialog(undefined)} />}
      {dialog === 'start' && (
        <StartDialog repos={all} chosen={route.params.get('repo') ?? one?.root} onClose={() => setDialog(undefined)} />
      )}
    </>
  );
}
