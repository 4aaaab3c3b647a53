export function Brand() {
  return (
    <span class="brand">
      <span class="sash" />
      Tasuki
    </span>
  );
}
