import { lazy, Suspense } from "react";
import { Route, Routes } from "react-router";
import { Header } from "./components/Header";
import { Home } from "./pages/Home";
import { NotFound } from "./pages/NotFound";

const Catalogue = lazy(() => import("./pages/Catalogue"));
const Book = lazy(() => import("./pages/Book"));
const Loans = lazy(() => import("./pages/Loans"));
const Events = lazy(() => import("./pages/Events"));
const SignIn = lazy(() => import("./pages/SignIn"));

export function App() {
  return (
    <>
      <Header />
      <main>
        <Suspense fallback={<p>Loading…</p>}>
          <Routes>
            <Route path="/" element={<Home />} />
            <Route path="/books" element={<Catalogue />} />
            <Route path="/books/:id" element={<Book />} />
            <Route path="/loans" element={<Loans />} />
            <Route path="/events" element={<Events />} />
            <Route path="/sign-in" element={<SignIn />} />
            <Route path="*" element={<NotFound />} />
          </Routes>
        </Suspense>
      </main>
    </>
  );
}
