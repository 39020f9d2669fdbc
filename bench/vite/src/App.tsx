import { useEffect, useState } from "react";
import type { Board } from "../server/types";
import { loadBoard, post } from "./api";
import { Entry } from "./Entry";

export function App() {
  const [board, setBoard] = useState<Board | null>();
  useEffect(() => void loadBoard().then(setBoard), []);

  async function send(path: string, body: object = {}): Promise<void> {
    await post(path, body);
    setBoard(await loadBoard());
  }

  if (board === undefined) return <p>Loading</p>;
  if (board === null) return <Entry label="Your name" onEnter={(name) => send("/users", { name })} />;
  return (
    <main>
      <h1>{board.name}'s lists</h1>
      {board.lists.map((list) => (
        <section key={list.id}>
          <h2>{list.title}</h2>
          <p role="status">{list.progress}</p>
          <ul>
            {list.tasks.map(({ id, title, done }) => (
              <li key={id}>
                <button type="button" disabled={done} onClick={() => send(`/tasks/${id}/done`)}>
                  {title}
                </button>
              </li>
            ))}
          </ul>
          <Entry label="New task" onEnter={(title) => send(`/lists/${list.id}/tasks`, { title })} />
        </section>
      ))}
      <Entry label="New list" onEnter={(title) => send("/lists", { title })} />
    </main>
  );
}
