import { useNavigate } from "react-router";
import { OpeningHours } from "../components/OpeningHours";
import { SearchBox } from "../components/SearchBox";

export function Home() {
  const navigate = useNavigate();
  return (
    <>
      <h1>Welcome</h1>
      <SearchBox initial="" onSearch={(text) => navigate(`/books?q=${encodeURIComponent(text)}`)} />
      <OpeningHours />
    </>
  );
}
