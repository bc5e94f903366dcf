// The page's saved state, in this browser's IndexedDB, which unlike localStorage can hold files.
const database = new Promise((resolve, reject) => {
  const request = indexedDB.open("cged");
  request.onupgradeneeded = () => request.result.createObjectStore("state");
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

async function callStore(method, ...values) {
  const transaction = (await database).transaction("state", "readwrite");
  const request = transaction.objectStore("state")[method](...values);
  transaction.commit(); // at once, so that a reload cannot abort it
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}
