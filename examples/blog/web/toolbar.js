// The filter reads what the authors wrote, and not the labels and links around that.
document.getElementById("filter").addEventListener("input", event => {
	const wanted = event.target.value.trim().toLowerCase();
	for (const post of document.querySelectorAll(".post")) {
		const texts = [...post.querySelectorAll("h2, .author, .body")];
		post.hidden = !texts.some(text => text.textContent.toLowerCase().includes(wanted));
	}
});
