import { useCallback, useEffect, useState } from "react";

export async function post(path, body = {}) {
  const response = await fetch(`/api${path}`, { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export function useResource(path) {
  const [data, setData] = useState();
  const reload = useCallback(async () => {
    const response = await fetch(`/api${path}`);
    setData(response.ok ? await response.json() : null);
  }, [path]);
  useEffect(() => {
    reload();
  }, [reload]);
  return [data, reload];
}
