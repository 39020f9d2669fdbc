export function byId<T extends HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element as T;
}

export function fieldsOf(event: SubmitEvent): object {
  event.preventDefault();
  return Object.fromEntries(new FormData(event.target as HTMLFormElement));
}

export function showProblem(message: string): void {
  byId("problem").textContent = message;
}
