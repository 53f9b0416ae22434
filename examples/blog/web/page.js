// Back can restore a page from the browser's memory without asking the server. It may be another user's by now.
addEventListener("pageshow", event => {
	if (event.persisted) location.reload();
});

// The second half of a double click may land on the next page, where Cancel stands in the place of Book.
addEventListener("click", event => {
	if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// Changing a setting loads the page again. What the visitor has typed is carried over, except to another user. A field
// that they have left alone is no draft, because the next page may have a newer value for it.
const served = new Map([...document.querySelectorAll("[data-draft]")].map(field => [field, field.value]));
const draftKey = field => location.pathname + "#" + field.id;

document.getElementById("settings").addEventListener("submit", event => {
	if (event.submitter.name === "user") return;
	for (const [field, value] of served) {
		if (field.value !== value || field.dataset.draft === "refused") sessionStorage.setItem(draftKey(field), field.value);
	}
});

for (const field of served.keys()) field.value = sessionStorage.getItem(draftKey(field)) ?? field.value;
sessionStorage.clear();
