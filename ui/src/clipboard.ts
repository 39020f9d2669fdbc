/** Copies text. A page on plain HTTP has no `navigator.clipboard`, and one in a frame may be denied it. */

/** Whether it worked. Call it while a key or a click is being handled. */
export async function copy(text: string): Promise<boolean> {
  if (copyByCommand(text)) return true;
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

function copyByCommand(text: string): boolean {
  let isFilled = false;
  const fill = (event: ClipboardEvent): void => {
    event.preventDefault();
    event.stopPropagation();
    event.clipboardData?.setData("text/plain", text);
    isFilled = event.clipboardData !== null;
  };
  addEventListener("copy", fill, true);
  const isDone = document.execCommand("copy");
  removeEventListener("copy", fill, true);
  return isDone && isFilled;
}
