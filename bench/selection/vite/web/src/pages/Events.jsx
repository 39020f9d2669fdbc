import { useState } from "react";
import { useResource } from "../api";
import { EventCard } from "../components/EventCard";
import "./Events.css";

const AUDIENCES = ["everyone", "children", "adults"];

export default function Events() {
  const [events, reload] = useResource("/events");
  const [audience, setAudience] = useState("everyone");
  if (!events) return null;
  const shown = audience === "everyone" ? events : events.filter((event) => event.audience === audience);
  return (
    <>
      <h1>Events</h1>
      <select aria-label="For" value={audience} onChange={(event) => setAudience(event.target.value)}>
        {AUDIENCES.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {shown.map((event) => (
        <EventCard key={event.id} event={event} onChange={reload} />
      ))}
    </>
  );
}
