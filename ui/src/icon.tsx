/** Line icons on a grid of 16. A status has a shape of its own, not only a colour. */

import type { JSX } from "preact";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS: Record<string, string> = {
  passed: "M3.25 8.5l3.25 3.25l6.25-7.25",
  failed: "M4 4l8 8M12 4l-8 8",
  flaky: "M2 9.5q3-6.5 6-1.5t6-1.5",
  blocked: `${RING}M3.75 12.25l8.5-8.5`,
  skipped: "M4.5 8h7",
  chevron: "M6.25 4.5l3.5 3.5l-3.5 3.5",
  link: "M6.5 9.5l3-3M7 4.5l1-1a3.1 3.1 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.1 3.1 0 0 1 3.5 8l1-1",
  theme: `${RING}v12.5M8 5l3.5-2M8 8l5.5-3M8 11l6-3.25`,
  keys: "M1.75 4h12.5v8h-12.5zM4.5 6.75h.1M8 6.75h.1M11.5 6.75h.1M5.5 9.5h5",
  play: "M5 3.25v9.5l7.5-4.75z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  widen: "M2 8h12M5 5l-3 3l3 3M11 5l3 3l-3 3",
  enlarge: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5l-4 4M2.5 13.5l4-4",
};

export function Icon({ name }: { name: string }): JSX.Element {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface ButtonProps {
  icon: string;
  label: string;
  title: string;
  pressed?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, pressed, ...rest }: ButtonProps): JSX.Element {
  return (
    <button type="button" class="quiet" aria-label={label} aria-pressed={pressed} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

export function StatusIcon({ status }: { status: string }): JSX.Element {
  const known = ["passed", "failed", "flaky", "blocked"].includes(status);
  return (
    <span class="status" role="img" aria-label={status} title={status}>
      <Icon name={known ? status : "skipped"} />
    </span>
  );
}
