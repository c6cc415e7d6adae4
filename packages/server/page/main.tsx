import { render } from "preact";
import { useLayoutEffect, useReducer, useState } from "preact/hooks";
import { Activity } from "./activity.tsx";
import { changes } from "./changes.ts";
import { type Chat, chats, loadChats, openChat, removeTurns } from "./chats.ts";
import { attach, Composer } from "./composer.tsx";
import { server, setKey, watchStatus } from "./server.ts";
import { Transcript } from "./transcript.tsx";

const titleOf = ({ turns: [first] }: Chat): string => first?.text.trim().slice(0, 60) || first?.files[0]?.name;

function Page() {
  const [, redraw] = useReducer((times: number) => times + 1, 0);
  useLayoutEffect(() => changes.addEventListener("change", redraw), []);
  // Only a narrow screen has to choose.
  const [view, setView] = useState("Chat");
  const { status, needsKey, trouble } = server;
  const chat = chats.open;
  document.title = `${chat.turns.some(({ end }) => !end) ? "● " : ""}${status?.model ?? "k3"}`;
  if (needsKey) return <KeyForm />;
  if (!status && !trouble) return null;

  const isBusy = status?.requests.length || status?.tasks.some(({ isOwn }) => isOwn);
  const state = trouble ? "Offline" : status?.isLoading ? "Loading" : isBusy ? "Busy" : "Ready";
  function show(id?: string): void {
    openChat(id);
    setView("Chat");
  }
  return (
    <div class="page" data-view={view}>
      <header>
        <h1>{status?.model ?? "k3"}</h1>
        <span class="state" data-state={state}>
          {state}
        </span>
        <nav>
          {["Chat", "Activity"].map((name) => (
            <button key={name} type="button" aria-pressed={view === name} onClick={() => setView(name)}>
              {name}
            </button>
          ))}
        </nav>
        {chats.all.length > 0 && (
          <div class="chats">
            <select aria-label="Chats" value={chat.id} onChange={({ currentTarget }) => show(currentTarget.value)}>
              {chat.turns.length === 0 && <option value={chat.id}>Earlier chats</option>}
              {chats.all.map((each) => (
                <option key={each.id} value={each.id}>
                  {titleOf(each)}
                </option>
              ))}
            </select>
            <button
              type="button"
              disabled={chat.turns.length === 0}
              onClick={() => confirm("Delete this chat?") && removeTurns(chat, chat.turns)}
            >
              Delete
            </button>
            <button type="button" disabled={chat.turns.length === 0} onClick={() => show()}>
              New chat
            </button>
          </div>
        )}
      </header>
      {(trouble ?? chats.trouble) && <p role="alert">{trouble ?? chats.trouble}</p>}
      <main>
        <Transcript />
        <Composer />
      </main>
      <Activity />
    </div>
  );
}

function KeyForm() {
  function submit(event: Event): void {
    event.preventDefault();
    setKey(String(new FormData(event.currentTarget as HTMLFormElement).get("key")).trim());
  }
  return (
    <form class="key" onSubmit={submit}>
      <h1>k3</h1>
      <label for="key">This server needs its API key.</label>
      <input id="key" name="key" type="password" autocomplete="current-password" pattern="\s*[!-~]+\s*" required />
      {server.key && <p role="alert">That key is wrong. It is the one given to k3 serve, or in K3_API_KEY.</p>}
      <button type="submit" class="main">
        Open
      </button>
    </form>
  );
}

// Otherwise the browser would leave the page to show the file.
for (const name of ["dragover", "drop"] as const) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (name === "drop") void attach([...event.dataTransfer.files]);
  });
}
await loadChats();
render(<Page />, document.body);
void watchStatus();
