"""Operations that add, remove or replace parts: restructuring, suggestions and completion."""
