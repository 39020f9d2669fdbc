export function Entry({ label, onEnter }: { label: string; onEnter(text: string): Promise<void> }) {
  return (
    <form action={(data) => onEnter(String(data.get("text")))}>
      <label>
        {label} <input name="text" required />
      </label>
    </form>
  );
}
