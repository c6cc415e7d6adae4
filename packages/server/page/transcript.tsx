// The open chat's messages and replies.
import { useLayoutEffect, useRef } from "preact/hooks";
import { Progress } from "./activity.tsx";
import { chats, removeTurns, send, type Turn } from "./chats.ts";
import { Attachment, editAgain } from "./composer.tsx";
import { CopyButton, Markdown } from "./markdown.tsx";
import { server } from "./server.ts";
import { count, describeRequest, describeTask, duration, joined, rounded, type Work } from "./wording.ts";

const ENDS = { stop: "", error: "", stopped: "Stopped", length: "Cut at the limit of tokens" };

export function Transcript() {
  const { turns } = chats.open;
  const list = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    isAtEnd.current = true;
  }, [turns.at(-1)]);
  // It follows the reply, unless the reader has scrolled away.
  useLayoutEffect(() => void (isAtEnd.current && list.current?.scrollTo(0, list.current.scrollHeight)));
  return (
    <div
      ref={list}
      class="transcript"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {turns.map((turn) => (
        <Exchange key={turn.id} turn={turn} isLast={turn === turns.at(-1)} />
      ))}
      {turns.length === 0 && (
        <div class="welcome">
          <h2>{server.status?.model}</h2>
          <p>Ask a question, or attach text files, PDFs and images.</p>
          <p>An answer goes on if you close this page, and is here when you come back.</p>
          {server.status?.isLoading && <Progress work={loading()} />}
        </div>
      )}
    </div>
  );
}

function Exchange({ turn, isLast }: { turn: Turn; isLast: boolean }) {
  const { text, files, reasoning, content, state, end } = turn;
  const chat = chats.open;
  function edit(): void {
    editAgain(text, files);
    removeTurns(chat, [turn]);
  }
  return (
    <>
      <article class="message" aria-label="You">
        <div class="files">
          {files.map((file, at) => (
            <Attachment key={at} file={file} />
          ))}
        </div>
        <div class="plain" dir="auto">
          {text}
        </div>
      </article>
      <article class="reply" aria-label="Reply" aria-busy={!end} dir="auto">
        {reasoning && (
          <details>
            <summary>
              Reasoning {!end && !content && <span class="tail">{<bdi>{reasoning.slice(-120)}</bdi>}</span>}
            </summary>
            <div class="plain">{reasoning}</div>
          </details>
        )}
        <Markdown text={content} />
        {end?.message && <p role="alert">{end.message}</p>}
        {end ? (
          <footer>
            <span>
              {joined(
                ENDS[end.reason],
                state?.replyTokens && `${count(state.replyTokens, "token")} in ${duration(state.seconds)}`,
                state?.tokensPerSecond && `${rounded(state.tokensPerSecond)} a second`,
              )}
            </span>
            {content && <CopyButton text={content} />}
            {isLast && end.reason !== "stop" && (
              <>
                <button type="button" class="quiet" onClick={() => send(chat, text, files, turn)}>
                  Try again
                </button>
                <button type="button" class="quiet" onClick={edit}>
                  Edit message
                </button>
              </>
            )}
          </footer>
        ) : (
          <Progress work={workOf(turn)} />
        )}
      </article>
    </>
  );
}

function loading(): Work {
  const own = server.status?.tasks.findLast(({ isOwn, kind }) => isOwn && kind !== "batch");
  return own ? describeTask(own) : { title: "Loading the model", detail: "" };
}

function workOf({ state, reasoning, content }: Turn): Work {
  if (server.trouble) return { title: "Waiting for the server", detail: "" };
  if (server.status?.isLoading) return loading();
  if (!state) return { title: "Sending", detail: "" };
  const work = describeRequest(state, reasoning && !content ? "Reasoning" : "Writing");
  const ahead = server.status?.requests.filter(({ seconds }) => seconds > state.seconds + 1).length;
  return state.step === "waiting" && ahead ? { ...work, title: `Waiting behind ${count(ahead, "request")}` } : work;
}
