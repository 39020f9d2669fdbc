import { useState } from "react";
import { useNavigate } from "react-router";
import { post } from "../api";
import { useSession } from "../session";

export default function SignIn() {
  const { signIn } = useSession();
  const navigate = useNavigate();
  const [error, setError] = useState("");
  async function submit(event) {
    event.preventDefault();
    try {
      signIn(await post("/sessions", { card: new FormData(event.target).get("card") }));
      navigate("/loans");
    } catch ({ message }) {
      setError(message);
    }
  }
  return (
    <form onSubmit={submit}>
      <h1>Sign in</h1>
      <input name="card" aria-label="Card number" />
      <button type="submit">Continue</button>
      {error && <p role="alert">{error}</p>}
    </form>
  );
}
