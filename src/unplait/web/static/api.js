// Talking to the server, and the addresses of views.

function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => ![undefined, null, "", false].includes(value));
  return path + (given.length ? (path.includes("?") ? "&" : "?") + new URLSearchParams(given) : "");
}

const joined = parts => parts.map(encodeURIComponent).join("/");
export const url = (parts, query) => withQuery(typeof parts === "string" ? parts : `api/${joined(parts)}`, query);
export const link = (parts, query) => withQuery(`#/${joined(parts)}`, query);
export const currentQuery = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Put a view's settings in its address, without drawing the page again. */
export function remember(settings) {
  history.replaceState(null, "", withQuery(location.hash.split("?")[0] || "#/", {...currentQuery(), ...settings}));
}

export const UNREACHABLE = "The app's server does not answer. If it was stopped, start “unplait explore” again and open the address that it prints.";

export async function respond(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const {error} = await response.json().catch(() => ({}));
  const message = error ?? `The server could not do that (${response.status}). Its terminal may say why.`;
  throw Object.assign(new Error(message), {status: response.status});
}

export const get = async (parts, query) => (await respond(url(parts, query))).json();

export async function send(method, parts, body, query) {
  const options = {method, headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  return (await respond(url(parts, query), options)).json();
}

/** fetch() cannot report an upload's progress. */
export function upload(parts, query, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url(parts, query));
    request.responseType = "json";
    request.upload.onprogress = event => onProgress(event.loaded);
    request.onload = () => (request.status === 200 ? resolve() : reject(new Error(request.response?.error ?? `${file.name} could not be saved.`)));
    request.onerror = () => reject(new Error(`${file.name} could not be sent. If it is a folder, drop the files in it.`));
    request.send(file);
  });
}

/** Wraps a load so that an answer which a later call has overtaken never arrives. */
export function latest(load) {
  let calls = 0;
  return (...given) => new Promise((resolve, reject) => {
    const call = ++calls;
    load(...given).then(value => call === calls && resolve(value), error => call === calls && reject(error));
  });
}
