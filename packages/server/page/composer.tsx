// The message that is being written, with its files.
import { useEffect, useMemo, useRef } from "preact/hooks";
import { changed } from "./changes.ts";
import { chats, send, stop } from "./chats.ts";
import { server } from "./server.ts";
import { bytes } from "./wording.ts";

const draft = { text: sessionStorage.getItem("draft") ?? "", files: [] as readonly File[], trouble: "" };

export function setDraft(change: Partial<typeof draft>): void {
  Object.assign(draft, { trouble: "" }, change);
  changed();
  try {
    sessionStorage.setItem("draft", draft.text);
  } catch {
    // A draft of several megabytes does not outlive a reload.
  }
}

export function editAgain(text: string, files: readonly File[]): void {
  setDraft({ text: [text, draft.text].filter(Boolean).join("\n\n"), files: [...files, ...draft.files] });
}

export async function attach(files: readonly File[]): Promise<void> {
  // They travel in base64.
  const limit = 0.75 * (server.status?.maxBodyBytes ?? 0);
  const troubles = [];
  for (const file of files) {
    const total = [...draft.files, file].reduce((sum, { size }) => sum + size, 0);
    // A copy, so that the chat keeps what was sent if the file is changed or deleted.
    const data = total > limit ? undefined : await file.arrayBuffer().catch(() => undefined);
    if (data?.byteLength) setDraft({ files: [...draft.files, new File([data], file.name, { type: file.type })] });
    else if (total > limit) troubles.push(`${file.name} is too large: a chat's files may have ${bytes(limit)}.`);
    else troubles.push(`${file.name} is empty or cannot be read.`);
  }
  setDraft({ trouble: troubles.join(" ") });
}

export function Attachment({ file, onRemove }: { file: File; onRemove?(): void }) {
  const url = useMemo(() => (/^image\/(png|jpeg|gif|webp)$/.test(file.type) ? URL.createObjectURL(file) : ""), [file]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return (
    <span class="file">
      {url && <img src={url} alt="" />}
      <span>{file.name}</span>
      <small>{bytes(file.size)}</small>
      {onRemove && (
        <button type="button" class="quiet" aria-label={`Remove ${file.name}`} onClick={onRemove}>
          ×
        </button>
      )}
    </span>
  );
}

export function Composer() {
  const [box, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const chat = chats.open;
  const running = chat.turns.find(({ end }) => !end);
  const efforts = server.status?.efforts ?? [];
  const canSend = !running && (draft.text.trim() !== "" || draft.files.length > 0);
  // A phone's keyboard has no Shift-Enter, and would cover half of the page.
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  useEffect(() => void (hasKeyboard && box.current?.focus()), [chat]);

  function submit(event: Event): void {
    event.preventDefault();
    if (!canSend) return;
    void send(chat, draft.text, draft.files);
    setDraft({ text: "", files: [] });
  }

  return (
    <form class="composer" onSubmit={submit}>
      {draft.trouble && <p role="alert">{draft.trouble}</p>}
      <div class="files">
        {draft.files.map((file, at) => (
          <Attachment key={at} file={file} onRemove={() => setDraft({ files: draft.files.toSpliced(at, 1) })} />
        ))}
      </div>
      <textarea
        ref={box}
        aria-label="Message"
        placeholder="Write a message"
        dir="auto"
        rows={Math.min(8, draft.text.split("\n", 8).length)}
        value={draft.text}
        onInput={({ currentTarget }) => setDraft({ text: currentTarget.value })}
        onKeyDown={(event) =>
          hasKeyboard && event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)
        }
        onPaste={({ clipboardData: pasted }) => {
          // A spreadsheet puts a picture of its cells beside their text.
          if (pasted && !pasted.types.includes("text/plain")) void attach([...pasted.files]);
        }}
      />
      <div class="controls">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget: input }) => attach([...(input.files ?? [])]).then(() => (input.value = ""))}
        />
        <button type="button" onClick={() => picker.current?.click()}>
          Attach
        </button>
        {efforts.length > 0 && (
          <select
            aria-label="Reasoning"
            value={chat.effort ?? ""}
            onChange={({ currentTarget }) => (chat.effort = currentTarget.value)}
          >
            {["", ...efforts].map((effort) => (
              <option key={effort} value={effort}>
                Reasoning: {effort || "default"}
              </option>
            ))}
          </select>
        )}
        {running ? (
          <button key="stop" type="button" class="main" onClick={() => stop(chat, running)}>
            Stop
          </button>
        ) : (
          <button key="send" type="submit" class="main" disabled={!canSend}>
            Send
          </button>
        )}
      </div>
    </form>
  );
}
